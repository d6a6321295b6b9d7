/*
 * The packets that the kernel refused, as its log hands them over.  Only their headers are read,
 * which the kernel wrote: the workload has no raw sockets.
 */
#include <libmnl/libmnl.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/gateway.h"

enum { HEADER_BYTES = 64, QUEUE_BYTES = 2 << 20, READS_IN_A_TURN = 4096 };

union packet {
	struct nlmsghdr header;
	char bytes[8192];
};

int refusals_open(struct error *err)
{
	struct nfulnl_msg_config_mode mode = { htonl(HEADER_BYTES), NFULNL_COPY_PACKET };
	union packet packet;
	struct nlmsghdr *header = mnl_nlmsg_put_header(&packet);
	struct nfgenmsg *group = mnl_nlmsg_put_extra_header(header, sizeof *group);

	header->nlmsg_type = NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
	group->res_id = htons(REFUSAL_GROUP);
	mnl_attr_put_u8(header, NFULA_CFG_CMD, NFULNL_CFG_CMD_BIND);
	mnl_attr_put(header, NFULA_CFG_MODE, sizeof mode, &mode);
	mnl_attr_put_u32(header, NFULA_CFG_QTHRESH, htonl(1));

	AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
	ssize_t got = fd < 0 || send(fd, header, header->nlmsg_len, 0) < 0 ?
			      -1 :
			      recv(fd, &packet, sizeof packet, 0);
	if (got < 0 || mnl_cb_run(&packet, (size_t)got, 0, 0, NULL, NULL) < 0) {
		error_sys(err, "listen for refused packets");
		return error_add(err, "the kernel needs nfnetlink_log");
	}
	socket_set(fd, SOL_SOCKET, SO_RCVBUF, QUEUE_BYTES);
	socket_set(fd, SOL_NETLINK, NETLINK_NO_ENOBUFS, 1);
	return fd_take(&fd);
}

static void report_packet(struct gateway *g, const void *data, size_t size)
{
	union {
		struct ip v4;
		struct ip6_hdr v6;
		uint8_t bytes[HEADER_BYTES];
	} ip = { .bytes = { 0 } };
	struct route route;

	memcpy(&ip, data, size < sizeof ip ? size : sizeof ip);
	bool v4 = ip.v4.ip_v == IPVERSION;
	int protocol = v4 ? ip.v4.ip_p : ip.v6.ip6_nxt;
	const uint8_t *ports = ip.bytes + (v4 ? (size_t)ip.v4.ip_hl * 4 : sizeof ip.v6);
	struct endpoint wanted = { v4 ? address_from(AF_INET, &ip.v4.ip_dst) :
					address_from(AF_INET6, &ip.v6.ip6_dst) };

	if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP)
		wanted.port = (uint16_t)(ports[2] << 8 | ports[3]);
	enum decision decision = route_find(g, protocol ?: IPPROTO_ICMP, wanted, &route);
	route_report(&route, decision ?: DECISION_UNLISTED, 0, 0);
}

static int on_attribute(const struct nlattr *attribute, void *gateway)
{
	if (mnl_attr_get_type(attribute) == NFULA_PAYLOAD)
		report_packet(gateway, mnl_attr_get_payload(attribute),
			      mnl_attr_get_payload_len(attribute));
	return MNL_CB_OK;
}

static int on_message(const struct nlmsghdr *header, void *gateway)
{
	return mnl_attr_parse(header, sizeof(struct nfgenmsg), on_attribute, gateway);
}

void refusals_read(int fd, short what, void *gateway)
{
	union packet packet;
	ssize_t got;

	(void)what;
	for (int i = 0;
	     i < READS_IN_A_TURN && (got = recv(fd, &packet, sizeof packet, MSG_DONTWAIT)) > 0; i++)
		mnl_cb_run(&packet, (size_t)got, 0, 0, on_message, gateway);
}

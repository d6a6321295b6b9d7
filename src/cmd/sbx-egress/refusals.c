#include "cmd/sbx-egress/refusals.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/route.h"
#include "cmd/sbx-egress/sockopt.h"
#include "kernel/netlink.h"

enum { HEADER_BYTES = 64, QUEUE_BYTES = 2 << 20, READS_PER_EVENT = 4096 };

int refusals_open(struct error *err)
{
	struct nfgenmsg group = { .res_id = htons(REFUSAL_GROUP) };
	struct nfulnl_msg_config_cmd command = { NFULNL_CFG_CMD_BIND };
	struct nfulnl_msg_config_mode mode = { htonl(HEADER_BYTES), NFULNL_COPY_PACKET };
	uint32_t batch_size = htonl(1);
	struct netlink_message request = netlink_request(NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG,
							 NLM_F_ACK, &group, sizeof group);

	netlink_add_attribute(&request, NFULA_CFG_CMD, &command, sizeof command);
	netlink_add_attribute(&request, NFULA_CFG_MODE, &mode, sizeof mode);
	netlink_add_attribute(&request, NFULA_CFG_QTHRESH, &batch_size, sizeof batch_size);

	AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
	if (fd < 0 || netlink_exchange(fd, &request) < 0) {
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
	struct endpoint destination = { v4 ? address_from(AF_INET, &ip.v4.ip_dst) :
					     address_from(AF_INET6, &ip.v6.ip6_dst) };

	if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP)
		/* Both headers start with the source port and then the destination port. */
		destination.port = (uint16_t)(ports[2] << 8 | ports[3]);
	/*
	 * Protocol 0 would mean a name lookup.  The firewall has refused the packet, so it is
	 * reported as refused even if route_find() finds no reason.
	 */
	enum decision decision = route_find(g, protocol ?: IPPROTO_ICMP, destination, &route);
	route_send_event(&route, decision ?: DECISION_UNLISTED, 0, 0);
}

/* Reports the packet of each log message in the `left` bytes that start at `at`. */
static void report_messages(struct gateway *g, const struct nlmsghdr *at, ssize_t left)
{
	for (; NLMSG_OK(at, left) && at->nlmsg_type >= NLMSG_MIN_TYPE; at = NLMSG_NEXT(at, left)) {
		const struct rtattr *packet =
			netlink_find_attribute(at, sizeof(struct nfgenmsg), NFULA_PAYLOAD);

		if (packet)
			report_packet(g, RTA_DATA(packet), RTA_PAYLOAD(packet));
	}
}

void refusals_read(int fd, short what, void *gateway)
{
	union {
		struct nlmsghdr first;
		char bytes[8192];
	} buffer;
	ssize_t got;

	(void)what;
	for (int i = 0;
	     i < READS_PER_EVENT && (got = recv(fd, &buffer, sizeof buffer, MSG_DONTWAIT)) > 0; i++)
		report_messages(gateway, &buffer.first, got);
}

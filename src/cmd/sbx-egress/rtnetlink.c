/* Routes, and the loopback interface. */
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/gateway.h"
#include "kernel/netlink.h"

enum { LOOPBACK_INDEX = 1 };
/* IFLA_GSO_IPV4_MAX_SIZE, from Linux 6.3. */
enum { LINK_LARGEST_PACKET = 63, LARGEST_PACKET = 448 << 10 };

union packet {
	struct nlmsghdr header;
	char bytes[1024];
};

static struct rtmsg *begin(union packet *packet, uint16_t type, uint16_t attribute,
			   const struct address *address)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(packet);
	struct rtmsg *route = mnl_nlmsg_put_extra_header(header, sizeof *route);

	header->nlmsg_type = type;
	header->nlmsg_flags = NLM_F_REQUEST;
	route->rtm_family = (unsigned char)address_family(address);
	mnl_attr_put(header, attribute, route->rtm_family == AF_INET ? 4 : 16,
		     address_raw(address));
	return route;
}

/* Leaves the reply in `packet`.  Returns 0, or -1 with errno set. */
static int exchange(int fd, union packet *packet)
{
	if (send(fd, packet, packet->header.nlmsg_len, 0) < 0 ||
	    recv(fd, packet, sizeof *packet, 0) < 0)
		return -1;
	const struct nlmsgerr *result = mnl_nlmsg_get_payload(&packet->header);
	errno = packet->header.nlmsg_type == NLMSG_ERROR ? -result->error : 0;
	return errno ? -1 : 0;
}

/* Most of what a byte costs is for each packet.  An older kernel ignores this. */
void rtnetlink_enlarge_packets(void)
{
	union packet packet;
	struct nlmsghdr *header = mnl_nlmsg_put_header(&packet);
	struct ifinfomsg *link = mnl_nlmsg_put_extra_header(header, sizeof *link);

	header->nlmsg_type = RTM_SETLINK;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
	link->ifi_index = LOOPBACK_INDEX;
	mnl_attr_put_u32(header, LINK_LARGEST_PACKET, LARGEST_PACKET);

	AUTO_FD int fd = netlink_open(&(struct error){ 0 });
	if (fd >= 0)
		exchange(fd, &packet);
}

/* Makes every address of the family local, and reached from `source` unless it is on loopback. */
int rtnetlink_claim_all(const struct address *source, struct error *err)
{
	union packet packet;

	AUTO_FD int fd = netlink_open(err);
	if (fd < 0)
		return fd;
	TRY(netlink_loopback_add(fd, address_family(source), address_raw(source), err));

	struct rtmsg *route = begin(&packet, RTM_NEWROUTE, RTA_PREFSRC, source);
	packet.header.nlmsg_flags |= NLM_F_CREATE | NLM_F_ACK;
	route->rtm_table = RT_TABLE_LOCAL;
	route->rtm_protocol = RTPROT_STATIC;
	route->rtm_scope = RT_SCOPE_HOST;
	route->rtm_type = RTN_LOCAL;
	mnl_attr_put_u32(&packet.header, RTA_OIF, LOOPBACK_INDEX);
	struct nlattr *metrics = mnl_attr_nest_start(&packet.header, RTA_METRICS);
	mnl_attr_put_strz(&packet.header, RTAX_CC_ALGO, INSIDE_CONGESTION);
	mnl_attr_nest_end(&packet.header, metrics);
	return exchange(fd, &packet) < 0 ? error_sys(err, "add a route") : 0;
}

/* If that cannot be told, it counts as the host's. */
bool rtnetlink_is_own(const struct address *address)
{
	static int fd = -1;
	union packet packet;

	if (fd < 0)
		fd = netlink_open(&(struct error){ 0 });
	begin(&packet, RTM_GETROUTE, RTA_DST, address)->rtm_dst_len =
		address_family(address) == AF_INET ? 32 : 128;
	if (exchange(fd, &packet) < 0)
		return errno != ENETUNREACH && errno != EHOSTUNREACH;
	return ((struct rtmsg *)mnl_nlmsg_get_payload(&packet.header))->rtm_type != RTN_UNICAST;
}

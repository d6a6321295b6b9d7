#include "cmd/sbx-egress/rtnetlink.h"

#include "base/cleanup.h"
#include "cmd/sbx-egress/gateway.h"
#include "kernel/netlink.h"

/* IFLA_GSO_IPV4_MAX_SIZE, which the headers have only from Linux 6.3. */
enum { LINK_GSO_IPV4_MAX_SIZE = 63 };
enum { LARGEST_PACKET = 448 << 10 };

static size_t raw_size(const struct address *address)
{
	return address_family(address) == AF_INET ? 4 : 16;
}

void rtnetlink_enlarge_packets(void)
{
	struct ifinfomsg link = { .ifi_index = NETLINK_LOOPBACK_INDEX };
	struct netlink_message request =
		netlink_request(RTM_SETLINK, NLM_F_ACK, &link, sizeof link);
	uint32_t size = LARGEST_PACKET;

	netlink_add_attribute(&request, LINK_GSO_IPV4_MAX_SIZE, &size, sizeof size);
	AUTO_FD int fd = netlink_open(&(struct error){ 0 });
	if (fd >= 0)
		netlink_exchange(fd, &request);
}

int rtnetlink_make_all_local(const struct address *source, struct error *err)
{
	struct rtmsg route = {
		.rtm_family = (unsigned char)address_family(source),
		.rtm_table = RT_TABLE_LOCAL,
		.rtm_protocol = RTPROT_STATIC,
		.rtm_scope = RT_SCOPE_HOST,
		.rtm_type = RTN_LOCAL,
	};
	uint32_t interface = NETLINK_LOOPBACK_INDEX;

	AUTO_FD int fd = netlink_open(err);
	if (fd < 0)
		return fd;
	TRY(netlink_loopback_add(fd, address_family(source), address_raw(source), err));

	struct netlink_message request =
		netlink_request(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_ACK, &route, sizeof route);
	netlink_add_attribute(&request, RTA_PREFSRC, address_raw(source), raw_size(source));
	netlink_add_attribute(&request, RTA_OIF, &interface, sizeof interface);
	struct rtattr *metrics = netlink_add_attribute(&request, RTA_METRICS, NULL, 0);
	netlink_add_attribute(&request, RTAX_CC_ALGO, INSIDE_CONGESTION, sizeof INSIDE_CONGESTION);
	netlink_end_nest(&request, metrics);
	return netlink_exchange(fd, &request) < 0 ? error_sys(err, "add a route") : 0;
}

bool rtnetlink_is_host_address(const struct address *address)
{
	static int fd = -1;
	struct rtmsg route = { .rtm_family = (unsigned char)address_family(address),
			       .rtm_dst_len = (unsigned char)(raw_size(address) * 8) };
	struct netlink_message message = netlink_request(RTM_GETROUTE, 0, &route, sizeof route);

	if (fd < 0)
		fd = netlink_open(&(struct error){ 0 });
	netlink_add_attribute(&message, RTA_DST, address_raw(address), raw_size(address));
	if (netlink_exchange(fd, &message) < 0)
		return errno != ENETUNREACH && errno != EHOSTUNREACH;
	return message.route.rtm_type != RTN_UNICAST;
}

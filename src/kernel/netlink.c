#include "kernel/netlink.h"

#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <linux/rtnetlink.h>
#include <linux/sockios.h>

#include "base/arena.h"
#include "base/cleanup.h"

enum { LOOPBACK_INDEX = 1, REPLY_SIZE = 32768 };

struct request {
	struct nlmsghdr header;
	union {
		struct ifinfomsg link;
		struct ifaddrmsg address;
		char bytes[256];
	};
};

typedef LIST(struct request) request_list;

static struct request link_request(int index, unsigned flags)
{
	return (struct request){
		.header = { .nlmsg_len = NLMSG_LENGTH(sizeof(struct ifinfomsg)),
			    .nlmsg_type = RTM_SETLINK },
		.link = { .ifi_index = index, .ifi_flags = flags, .ifi_change = flags },
	};
}

static struct request address_request(struct ifaddrmsg address)
{
	return (struct request){
		.header = { .nlmsg_len = NLMSG_LENGTH(sizeof address),
			    .nlmsg_type = RTM_NEWADDR,
			    .nlmsg_flags = NLM_F_CREATE | NLM_F_REPLACE },
		.address = address,
	};
}

/* Callers add a few attributes of at most 16 bytes, which always fit. */
static void add_attribute(struct request *request, int type, const void *data, size_t size)
{
	struct rtattr attribute = { (unsigned short)RTA_LENGTH(size), (unsigned short)type };
	char *end = (char *)request + request->header.nlmsg_len;

	memcpy(mempcpy(end, &attribute, sizeof attribute), data, size);
	request->header.nlmsg_len += (unsigned)RTA_SPACE(size);
}

/* Returns 0, or -1 with errno set. */
static int submit(int fd, struct request *request)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr result;
	} reply = { 0 };

	request->header.nlmsg_flags |= NLM_F_REQUEST | NLM_F_ACK;
	if (send(fd, request, request->header.nlmsg_len, 0) < 0 ||
	    recv(fd, &reply, sizeof reply, 0) < 0)
		return -1;
	errno = -reply.result.error;
	return errno ? -1 : 0;
}

static int set_up(int fd, int index)
{
	struct request request = link_request(index, IFF_UP);
	return submit(fd, &request);
}

int netlink_open(struct error *err)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	return fd < 0 ? error_sys(err, "open a netlink socket") : fd;
}

int netlink_namespace(int fd, struct error *err)
{
	int ns_fd = ioctl(fd, SIOCGSKNS);
	return ns_fd < 0 ? error_sys(err, "open the network namespace") : ns_fd;
}

int netlink_loopback_up(int fd, struct error *err)
{
	return set_up(fd, LOOPBACK_INDEX) < 0 ? error_sys(err, "bring up the loopback interface") :
						0;
}

int netlink_loopback_add(int fd, int family, const void *address, struct error *err)
{
	size_t size = family == AF_INET ? 4 : 16;
	struct request request = address_request((struct ifaddrmsg){
		.ifa_family = (unsigned char)family,
		.ifa_prefixlen = (unsigned char)(size * 8),
		.ifa_flags = IFA_F_NODAD,
		.ifa_index = LOOPBACK_INDEX,
	});

	add_attribute(&request, IFA_LOCAL, address, size);
	return submit(fd, &request) < 0 ? error_sys(err, "add an address to loopback") : 0;
}

static void keep_address(struct arena *arena, const struct nlmsghdr *message, int index,
			 request_list *kept)
{
	const struct ifaddrmsg *address = NLMSG_DATA(message);
	if ((int)address->ifa_index != index || address->ifa_scope != RT_SCOPE_UNIVERSE ||
	    !(address->ifa_flags & IFA_F_PERMANENT))
		return;

	struct request *request = LIST_PUSH(arena, kept);
	*request = address_request(*address);
	long left = (long)IFA_PAYLOAD(message);
	for (const struct rtattr *at = IFA_RTA(address); RTA_OK(at, left); at = RTA_NEXT(at, left))
		if (at->rta_type == IFA_ADDRESS || at->rta_type == IFA_LOCAL ||
		    at->rta_type == IFA_BROADCAST)
			add_attribute(request, at->rta_type, RTA_DATA(at), RTA_PAYLOAD(at));
}

/* Collects requests that would give an interface its addresses again. */
static int list_addresses(struct arena *arena, int fd, int index, request_list *kept)
{
	struct request dump = address_request((struct ifaddrmsg){ 0 });
	struct nlmsghdr *reply = arena_alloc(arena, 1, REPLY_SIZE);

	dump.header.nlmsg_type = RTM_GETADDR;
	dump.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	if (send(fd, &dump, dump.header.nlmsg_len, 0) < 0)
		return -1;

	for (ssize_t left; (left = recv(fd, reply, REPLY_SIZE, 0)) > 0;) {
		for (struct nlmsghdr *at = reply; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
			if (at->nlmsg_type != RTM_NEWADDR) {
				errno = -*(int *)NLMSG_DATA(at); /* the end, or an error */
				return errno ? -1 : 0;
			}
			keep_address(arena, at, index, kept);
		}
	}
	return -1;
}

int netlink_move(int from_fd, const char *name, int to_fd, const char *new_name, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	request_list addresses = { 0 };
	struct ifreq old = { 0 }, new = { 0 };

	snprintf(old.ifr_name, IFNAMSIZ, "%s", name);
	snprintf(new.ifr_name, IFNAMSIZ, "%s", new_name);
	if (ioctl(from_fd, SIOCGIFINDEX, &old) < 0 ||
	    list_addresses(&arena, from_fd, old.ifr_ifindex, &addresses) < 0)
		return error_sys(err, "find the interface %s", name);
	if (ioctl(to_fd, SIOCGIFINDEX, &new) == 0)
		return error_set(err, EEXIST, "the container already has an interface %s",
				 new_name);

	/* Choosing the index is the way to find the interface again when the kernel names it. */
	struct ifreq free_slot = { .ifr_ifindex = old.ifr_ifindex };
	while (ioctl(to_fd, SIOCGIFNAME, &free_slot) == 0)
		free_slot.ifr_ifindex++;
	int index = free_slot.ifr_ifindex;

	AUTO_FD int ns_fd = netlink_namespace(to_fd, err);
	if (ns_fd < 0)
		return ns_fd;
	struct request move = link_request(old.ifr_ifindex, 0);
	add_attribute(&move, IFLA_NET_NS_FD, &ns_fd, sizeof ns_fd);
	add_attribute(&move, IFLA_NEW_IFINDEX, &index, sizeof index);
	add_attribute(&move, IFLA_IFNAME, new.ifr_name, strlen(new.ifr_name) + 1);
	if (submit(from_fd, &move) < 0)
		return error_sys(err, "move the interface %s", name);

	LIST_EACH(request, addresses) {
		request->address.ifa_index = (unsigned)index;
		if (submit(to_fd, request) < 0)
			return error_sys(err, "restore an address of %s", name);
	}
	return set_up(to_fd, index) < 0 ? error_sys(err, "bring up the interface %s", name) : 0;
}

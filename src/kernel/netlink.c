#include "kernel/netlink.h"

#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include <linux/sockios.h>

#include "base/arena.h"
#include "base/cleanup.h"

enum { DUMP_BUFFER_SIZE = 32768 };

typedef LIST(struct netlink_message) request_list;

/* Extends a request by `size` bytes and their padding, and returns where they start. */
static void *extend_request(struct netlink_message *request, size_t size)
{
	char *end = (char *)request + request->header.nlmsg_len;

	if (size > sizeof *request - request->header.nlmsg_len)
		abort();
	request->header.nlmsg_len += (uint32_t)NLMSG_ALIGN(size);
	return end;
}

struct netlink_message netlink_request(uint16_t type, uint16_t flags, const void *head,
				       size_t head_size)
{
	struct netlink_message request = { .header = { NLMSG_HDRLEN, type, NLM_F_REQUEST | flags },
					   .bytes = { 0 } };

	memcpy(extend_request(&request, head_size), head, head_size);
	return request;
}

struct rtattr *netlink_add_attribute(struct netlink_message *request, uint16_t type,
				     const void *data, size_t size)
{
	struct rtattr *attribute = extend_request(request, RTA_LENGTH(size));

	*attribute = (struct rtattr){ (unsigned short)RTA_LENGTH(size), type };
	if (size)
		memcpy(RTA_DATA(attribute), data, size);
	return attribute;
}

void netlink_end_nest(const struct netlink_message *request, struct rtattr *parent)
{
	const char *end = (const char *)request + request->header.nlmsg_len;

	parent->rta_type |= NLA_F_NESTED;
	parent->rta_len = (unsigned short)(end - (const char *)parent);
}

int netlink_exchange(int fd, struct netlink_message *message)
{
	if (send(fd, message, message->header.nlmsg_len, 0) < 0 ||
	    recv(fd, message, sizeof *message, 0) < 0)
		return -1;

	/* An acknowledgement is an NLMSG_ERROR whose code is 0. */
	const struct nlmsgerr *result = NLMSG_DATA(&message->header);
	errno = message->header.nlmsg_type == NLMSG_ERROR ? -result->error : 0;
	return errno ? -1 : 0;
}

const struct rtattr *netlink_find_attribute(const struct nlmsghdr *message, size_t head_size,
					    uint16_t type)
{
	const struct rtattr *at = (const void *)((const char *)message + NLMSG_SPACE(head_size));
	long left = (long)message->nlmsg_len - (long)NLMSG_SPACE(head_size);

	for (; RTA_OK(at, left); at = RTA_NEXT(at, left))
		if ((at->rta_type & NLA_TYPE_MASK) == type)
			return at;
	return NULL;
}

/* Returns a request that sets the IFF_* `flags` on an interface and leaves its other flags. */
static struct netlink_message link_request(int index, unsigned flags)
{
	struct ifinfomsg link = { .ifi_index = index, .ifi_flags = flags, .ifi_change = flags };

	return netlink_request(RTM_SETLINK, NLM_F_ACK, &link, sizeof link);
}

static struct netlink_message address_request(struct ifaddrmsg address)
{
	return netlink_request(RTM_NEWADDR, NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE, &address,
			       sizeof address);
}

static int bring_up(int fd, int index)
{
	struct netlink_message request = link_request(index, IFF_UP);
	return netlink_exchange(fd, &request);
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
	return bring_up(fd, NETLINK_LOOPBACK_INDEX) < 0 ?
		       error_sys(err, "bring up the loopback interface") :
		       0;
}

int netlink_loopback_add(int fd, int family, const void *address, struct error *err)
{
	size_t size = family == AF_INET ? 4 : 16;
	struct netlink_message request = address_request((struct ifaddrmsg){
		.ifa_family = (unsigned char)family,
		.ifa_prefixlen = (unsigned char)(size * 8),
		.ifa_flags = IFA_F_NODAD,
		.ifa_index = NETLINK_LOOPBACK_INDEX,
	});

	netlink_add_attribute(&request, IFA_LOCAL, address, size);
	return netlink_exchange(fd, &request) < 0 ? error_sys(err, "add an address to loopback") :
						    0;
}

/*
 * Appends a request that recreates the address in `message`, if the address is a permanent global
 * one of the interface `index`.
 */
static void keep_address(struct arena *arena, const struct nlmsghdr *message, int index,
			 request_list *kept)
{
	static const uint16_t copied[] = { IFA_ADDRESS, IFA_LOCAL, IFA_BROADCAST };
	const struct ifaddrmsg *address = NLMSG_DATA(message);

	if ((int)address->ifa_index != index || address->ifa_scope != RT_SCOPE_UNIVERSE ||
	    !(address->ifa_flags & IFA_F_PERMANENT))
		return;

	struct netlink_message *request = LIST_PUSH(arena, kept);
	*request = address_request(*address);
	ARRAY_EACH(type, copied) {
		const struct rtattr *found =
			netlink_find_attribute(message, sizeof *address, *type);

		if (found)
			netlink_add_attribute(request, *type, RTA_DATA(found), RTA_PAYLOAD(found));
	}
}

/* Collects the requests that recreate an interface's addresses.  Returns 0, or -1 with errno. */
static int list_addresses(struct arena *arena, int fd, int index, request_list *kept)
{
	struct netlink_message dump = netlink_request(
		RTM_GETADDR, NLM_F_DUMP, &(struct ifaddrmsg){ 0 }, sizeof(struct ifaddrmsg));
	struct nlmsghdr *reply = arena_alloc(arena, 1, DUMP_BUFFER_SIZE);

	if (send(fd, &dump, dump.header.nlmsg_len, 0) < 0)
		return -1;

	for (ssize_t left; (left = recv(fd, reply, DUMP_BUFFER_SIZE, 0)) > 0;) {
		for (struct nlmsghdr *at = reply; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
			if (at->nlmsg_type != RTM_NEWADDR) {
				errno = -*(int *)NLMSG_DATA(at); /* NLMSG_DONE or NLMSG_ERROR */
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

	/* Pick a free index: the kernel may choose the new name, so only the index is known. */
	struct ifreq free_slot = { .ifr_ifindex = old.ifr_ifindex };
	while (ioctl(to_fd, SIOCGIFNAME, &free_slot) == 0)
		free_slot.ifr_ifindex++;
	int index = free_slot.ifr_ifindex;

	AUTO_FD int ns_fd = netlink_namespace(to_fd, err);
	if (ns_fd < 0)
		return ns_fd;
	struct netlink_message move = link_request(old.ifr_ifindex, 0);
	netlink_add_attribute(&move, IFLA_NET_NS_FD, &ns_fd, sizeof ns_fd);
	netlink_add_attribute(&move, IFLA_NEW_IFINDEX, &index, sizeof index);
	netlink_add_attribute(&move, IFLA_IFNAME, new.ifr_name, strlen(new.ifr_name) + 1);
	if (netlink_exchange(from_fd, &move) < 0)
		return error_sys(err, "move the interface %s", name);

	LIST_EACH(request, addresses) {
		request->address.ifa_index = (unsigned)index;
		if (netlink_exchange(to_fd, request) < 0)
			return error_sys(err, "restore an address of %s", name);
	}
	return bring_up(to_fd, index) < 0 ? error_sys(err, "bring up the interface %s", name) : 0;
}

/*
 * Netlink: building a request and exchanging it with the kernel, and the requests that configure
 * network interfaces.  Each call acts on the network namespace in which its socket was opened.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include <linux/rtnetlink.h>

#include "base/error.h"

/* The interface index of "lo", which is the same in every network namespace. */
enum { NETLINK_LOOPBACK_INDEX = 1 };

/* One request or reply: the netlink header, a struct that depends on its type, then attributes. */
struct netlink_message {
	struct nlmsghdr header;
	union {
		struct ifaddrmsg address;
		struct rtmsg route;
		char bytes[1024 - NLMSG_HDRLEN];
	};
};

/*
 * Returns a request of `type` whose payload starts with a copy of `head`, such as a struct rtmsg.
 * `flags` are the NLM_F_* besides NLM_F_REQUEST.
 */
struct netlink_message netlink_request(uint16_t type, uint16_t flags, const void *head,
				       size_t head_size);

/* Appends an attribute to a request and returns it.  Aborts if the request is full. */
struct rtattr *netlink_add_attribute(struct netlink_message *request, uint16_t type,
				     const void *data, size_t size);

/* Extends `parent`, which was added empty, over all the attributes that were added after it. */
void netlink_end_nest(const struct netlink_message *request, struct rtattr *parent);

/*
 * Sends a request and overwrites it with the reply.  Returns 0, or -1 with errno set, also if the
 * reply is an error.  A request that returns no data needs NLM_F_ACK, or no reply would come.
 */
int netlink_exchange(int fd, struct netlink_message *message);

/* Returns the first attribute of `type` in a message with a head of `head_size` bytes, or NULL. */
const struct rtattr *netlink_find_attribute(const struct nlmsghdr *message, size_t head_size,
					    uint16_t type);

/* Opens a NETLINK_ROUTE socket in the current network namespace.  The caller closes it. */
int netlink_open(struct error *err);

/* Opens the network namespace that a socket belongs to.  The caller closes the result. */
int netlink_namespace(int fd, struct error *err);

/* Brings up the loopback interface. */
int netlink_loopback_up(int fd, struct error *err);

/* Adds one address, a struct in_addr or in6_addr, to the loopback interface. */
int netlink_loopback_add(int fd, int family, const void *address, struct error *err);

/*
 * Moves an interface from the namespace of one socket to that of another, with its permanent global
 * addresses, then renames it and brings it up.  `new_name` may end in %d, which the kernel numbers.
 */
int netlink_move(int from_fd, const char *name, int to_fd, const char *new_name, struct error *err);

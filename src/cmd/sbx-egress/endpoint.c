#include "cmd/sbx-egress/endpoint.h"

#include <string.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/buffers.h"

struct endpoint endpoint_from(const void *socket_address)
{
	union socket_address from = { .v6 = { 0 } };

	memcpy(&from.v4, socket_address, sizeof from.v4);
	if (from.any.sa_family == AF_INET)
		return (struct endpoint){ address_from(AF_INET, &from.v4.sin_addr),
					  ntohs(from.v4.sin_port) };
	memcpy(&from.v6, socket_address, sizeof from.v6);
	return (struct endpoint){ address_from(AF_INET6, &from.v6.sin6_addr),
				  ntohs(from.v6.sin6_port) };
}

union socket_address endpoint_to(struct endpoint endpoint)
{
	int family = address_family(&endpoint.address);
	union socket_address to = { .v6 = { (sa_family_t)family, htons(endpoint.port) } };

	if (family == AF_INET)
		memcpy(&to.v4.sin_addr, address_raw(&endpoint.address), sizeof to.v4.sin_addr);
	else
		memcpy(&to.v6.sin6_addr, address_raw(&endpoint.address), sizeof to.v6.sin6_addr);
	return to;
}

int endpoint_connect(struct endpoint endpoint, int type)
{
	union socket_address to = endpoint_to(endpoint);

	AUTO_FD int fd = socket(to.any.sa_family, type | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -1;
	if (type == SOCK_STREAM)
		buffers_before_handshake(fd);
	if (connect(fd, &to.any, sizeof to) < 0 && errno != EINPROGRESS)
		return -1;
	return fd_take(&fd);
}

void endpoint_reply(const struct datagram_peer *peer, const void *bytes, size_t size)
{
	union socket_address to = endpoint_to(peer->client), from = endpoint_to(peer->destination);
	struct in_pktinfo v4 = { .ipi_spec_dst = from.v4.sin_addr };
	struct in6_pktinfo v6 = { from.v6.sin6_addr };
	bool is_v4 = to.any.sa_family == AF_INET;
	size_t length = is_v4 ? sizeof v4 : sizeof v6;
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof v6)];
	} control = { .bytes = { 0 } };
	struct iovec part = { (void *)bytes, size };

	control.header.cmsg_len = CMSG_LEN(length);
	control.header.cmsg_level = is_v4 ? IPPROTO_IP : IPPROTO_IPV6;
	control.header.cmsg_type = is_v4 ? IP_PKTINFO : IPV6_PKTINFO;
	memcpy(CMSG_DATA(&control.header), is_v4 ? (void *)&v4 : &v6, length);
	sendmsg(peer->fd,
		&(struct msghdr){ .msg_name = &to,
				  .msg_namelen = sizeof to,
				  .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_SPACE(length) },
		0);
}

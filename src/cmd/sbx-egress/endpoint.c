/* Socket addresses of either family. */
#include <string.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/gateway.h"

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
		buffers_offer_little(fd);
	if (connect(fd, &to.any, sizeof to) < 0 && errno != EINPROGRESS)
		return -1;
	return fd_take(&fd);
}

bool socket_set(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof value) == 0;
}

/* The host's ports that lead into a workspace. */
#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/text.h"
#include "workspace/internal.h"

enum { MAX_PORTS = 64 };

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Cuts the number after the last colon off `text`, or takes all of it if there is no colon. */
static int cut_port(char *text, uint32_t *port, struct error *err)
{
	char *colon = strrchr(text, ':');
	uint64_t value = 0;

	TRY(number_parse(colon ? colon + 1 : text, UINT16_MAX, &value, err));
	*port = (uint32_t)value;
	*(colon ?: text) = '\0';
	return 0;
}

static int parse(struct arena *arena, const char *text, struct published *published,
		 union socket_address *address, struct error *err)
{
	char *rest = arena_printf(arena, "%s", text);

	if (cut_port(rest, &published->port, err) < 0 || !published->port ||
	    cut_port(rest, &published->host_port, err) < 0)
		return error_set(err, EINVAL,
				 "expected [ADDRESS:]HOSTPORT:PORT, as in 8080:80; a HOSTPORT of 0 "
				 "picks a free one");
	size_t length = strlen(rest);
	if (length > 2 && rest[0] == '[' && rest[length - 1] == ']')
		rest = arena_copy_text(arena, rest + 1, length - 2);
	published->address = *rest && !text_equal(rest, "localhost") ? rest : "127.0.0.1";

	/* The port has the same place in both families. */
	address->v4.sin_port = htons((uint16_t)published->host_port);
	if (inet_pton(AF_INET, published->address, &address->v4.sin_addr) == 1)
		address->any.sa_family = AF_INET;
	else if (inet_pton(AF_INET6, published->address, &address->v6.sin6_addr) == 1)
		address->any.sa_family = AF_INET6;
	else
		return error_set(err, EINVAL, "expected an IP address, such as 0.0.0.0 or [::1]");
	return 0;
}

static int check_profile(const struct profile *profile, const union socket_address *address,
			 struct error *err)
{
	bool loopback = address->any.sa_family == AF_INET ?
				ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET :
				IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);

	if (profile->publish == PUBLISH_NONE || (profile->publish == PUBLISH_LOOPBACK && !loopback))
		return error_set(err, EPERM, "the profile \"%s\" has \"publish\": \"%s\"",
				 profile->name,
				 named_value_name(profile_publish_names, profile->publish));
	return 0;
}

static int listen_on(struct workspace *w, const char *text, struct error *err)
{
	struct arena *arena = w->rt->arena;
	struct published published = { 0 };
	union socket_address address = { .v6 = { 0 } };
	socklen_t size = sizeof address;
	const int on = 1;

	TRY(parse(arena, text, &published, &address, err));
	TRY(check_profile(&w->sandbox.prep.profile, &address, err));
	AUTO_FD int fd =
		socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
	    bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, &address.any, &size) < 0)
		return error_sys(err, "listen");

	published.host_port = ntohs(address.v4.sin_port);
	*LIST_PUSH(arena, &w->description.published) = published;
	*LIST_PUSH(arena, &w->port_fds) = fd_take(&fd);
	return 0;
}

int publish_listen(struct workspace *w, struct error *err)
{
	if (w->config.publish.count > MAX_PORTS)
		return error_set(err, E2BIG, "--publish: at most %d ports can be published",
				 MAX_PORTS);
	LIST_EACH(text, w->config.publish)
		if (listen_on(w, *text, err) < 0)
			return error_wrap(err, "--publish %.64s", *text);
	return 0;
}

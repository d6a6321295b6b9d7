#include "cmd/sbx-egress/proxy.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "http/head.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Both are in bytes.  A request with such a login fits in the smallest socket buffer. */
enum { MAX_LOGIN = 4096, MAX_REPLY = 8192 };

static int read_first_line(struct arena *arena, const char *file, const char **line,
			   struct error *err)
{
	struct file_text text;

	AUTO_FD int fd = open(file, O_RDONLY | O_NONBLOCK);
	if (fd < 0)
		return error_sys(err, "open %s", file);
	TRY(file_read_fd(arena, fd, file, MAX_LOGIN, &text, err));
	if (strlen(text.data) < text.size)
		return error_set(err, EINVAL, "%s holds a NUL; save it as UTF-8", file);
	if (text_starts(text.data, BYTE_ORDER_MARK))
		text.data += strlen(BYTE_ORDER_MARK);
	*line = strsep(&text.data, "\r\n");
	return **line ? 0 : error_set(err, EINVAL, "the first line of %s is empty", file);
}

int proxy_read_password(struct gateway *g, const char *file, struct error *err)
{
	const char *password = g->rules.proxy_password ?: "";

	g->proxy_authorization = "";
	if (!g->rules.proxy_user)
		return 0;
	if (file && read_first_line(&g->arena, file, &password, err) < 0)
		return error_wrap(err, "proxy_password_file");

	const char *login = arena_printf(&g->arena, "%s:%s", g->rules.proxy_user, password);
	size_t size = strlen(login);
	if (size > MAX_LOGIN)
		return error_set(err, E2BIG, "the proxy's user and password are over %d bytes",
				 MAX_LOGIN);
	unsigned char *encoded = arena_alloc(&g->arena, size / 3 + 2, 4);
	EVP_EncodeBlock(encoded, (const unsigned char *)login, (int)size);
	g->proxy_authorization =
		arena_printf(&g->arena, "Proxy-Authorization: Basic %s\r\n", encoded);
	return 0;
}

enum step proxy_fail(const struct connection *c, unsigned status)
{
	struct route route = c->route;

	if (status)
		snprintf(route.detail, sizeof route.detail, "%u", status);
	route_send_event(&route, DECISION_PROXY, 0, 0);
	return STEP_FAILED;
}

enum step proxy_send_request(const struct connection *c)
{
	AUTO_ARENA struct arena arena = { 0 };
	char address[ADDRESS_TEXT_SIZE];
	const char *host = c->route.addresses.count ?
				   address_text(c->route.addresses.items, address) :
				   c->route.host;
	const char *target = rule_endpoint_text(&arena, host, c->route.service.port);
	const char *request = arena_printf(&arena, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n",
					   target, target, c->gateway->proxy_authorization);

	if (send(c->outside_fd, request, strlen(request), 0) != (ssize_t)strlen(request))
		return proxy_fail(c, 0 /* status */);
	return STEP_PROGRESS;
}

enum step proxy_read_reply(const struct connection *c)
{
	char reply[MAX_REPLY];
	struct http_head head;

	ssize_t got = recv(c->outside_fd, reply, sizeof reply, MSG_PEEK);
	if (got <= 0)
		return got < 0 && errno == EAGAIN ? STEP_BLOCKED : proxy_fail(c, 0 /* status */);

	enum http_result result = http_read_response(reply, (size_t)got, &head);
	if (head.fields.data && head.status / 100 != 2)
		return proxy_fail(c, head.status);
	if (result == HTTP_INCOMPLETE && (size_t)got < sizeof reply)
		return STEP_BLOCKED;
	if (result != HTTP_COMPLETE || recv(c->outside_fd, reply, head.size, 0) < 0)
		return proxy_fail(c, 0 /* status */);
	return STEP_PROGRESS;
}

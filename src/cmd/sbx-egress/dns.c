#include "cmd/sbx-egress/dns.h"

#include <arpa/nameser.h>
#include <arpa/nameser_compat.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/sbx-egress/endpoint.h"
#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/names.h"
#include "cmd/sbx-egress/parser.h"
#include "cmd/sbx-egress/route.h"

/*
 * Over TCP, each DNS message is preceded by its length in LENGTH_BYTES bytes.  MAX_QUERY is in
 * bytes: the most that one UDP datagram holds at IPv6's minimum MTU.
 */
enum { TTL_S = 30, MAX_QUERY = 1232, MAX_CLIENTS = 64, CLIENT_TIMEOUT_S = 30, LENGTH_BYTES = 2 };

/* A query that waits for its response. */
struct query {
	struct datagram_peer peer;
	bool over_tcp; /* peer.fd is then a duplicate that this query must close */
	struct parse_reply parsed;
};

/* A TCP client, and the part of its next query that has arrived. */
struct client {
	struct gateway *gateway;
	struct event *event;
	size_t size;
	uint8_t bytes[LENGTH_BYTES + MAX_QUERY];
};

static size_t client_count;

void dns_read_search_domains(struct gateway *g, const char *path)
{
	struct file_text text;

	AUTO_FD int fd = path ? open(path, O_RDONLY | O_NONBLOCK) : -1;
	if (fd < 0 || file_read_fd(&g->arena, fd, path, 1 << 16, &text, &(struct error){ 0 }) < 0)
		return;
	for (char *line; (line = strsep(&text.data, "\n"));) {
		const char *word = strtok_r(line, " \t\r", &line);

		if (!text_equal(word, "search") && !text_equal(word, "domain"))
			continue;
		while ((word = strtok_r(NULL, " \t\r", &line))) {
			int length = (int)strlen(word);
			if (word[length - 1] == '.')
				length--;
			*LIST_PUSH(&g->arena, &g->search_domains) =
				arena_printf(&g->arena, ".%.*s", length, word);
		}
	}
}

/*
 * Returns whether `name` is an allowed name with a search domain appended.  In a Kubernetes pod,
 * each lookup starts with a few such queries, and their refusals are not worth reporting.
 */
static bool is_search_for_allowed(const struct gateway *g, const char *name)
{
	size_t length = strlen(name);

	LIST_EACH(domain, g->search_domains) {
		char stem[RULE_MAX_NAME + 1];
		size_t suffix = strlen(*domain);
		bool listed;

		if (length <= suffix || strcasecmp(name + length - suffix, *domain) != 0)
			continue;
		snprintf(stem, sizeof stem, "%.*s", (int)(length - suffix), name);
		if (egress_decide_name(&g->rules, stem, (struct service){ 0 }, &listed) ==
		    DECISION_ALLOWED)
			return true;
	}
	return false;
}

/* Sends the response to the struct query in `context`, and frees the query.  A names_callback. */
static void send_response(void *context, int rcode, const struct address *fake_address)
{
	/*
	 * An A record up to its address: a pointer to the question's name, type, class, TTL, size.
	 */
	static const uint8_t record[] = {
		NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, TTL_S, 0, NS_INADDRSZ
	};
	/* An OPT record: no name, type, largest datagram, rest of the response code, and zeros. */
	const uint8_t options[1 + NS_RRFIXEDSZ] = {
		0, 0, ns_t_opt, MAX_QUERY >> 8, MAX_QUERY & 0xff, (uint8_t)(rcode >> 4)
	};
	AUTO_FREE struct query *query = context;
	uint8_t frame[LENGTH_BYTES + sizeof query->parsed.response + sizeof record + NS_INADDRSZ +
		      sizeof options];
	uint8_t *message = frame + LENGTH_BYTES;
	uint8_t *end = mempcpy(message, query->parsed.response, query->parsed.size);
	HEADER header;

	memcpy(&header, message, NS_HFIXEDSZ);
	header.rcode = (unsigned)rcode & 0xf;
	header.ancount = htons(fake_address != NULL);
	header.arcount = htons(query->parsed.has_options != 0);
	memcpy(message, &header, NS_HFIXEDSZ);
	if (fake_address)
		end = mempcpy(mempcpy(end, record, sizeof record), address_raw(fake_address),
			      NS_INADDRSZ);
	if (query->parsed.has_options)
		end = mempcpy(end, options, sizeof options);

	size_t size = (size_t)(end - message);
	if (!query->over_tcp) {
		endpoint_reply(&query->peer, message, size);
		return;
	}
	ns_put16((unsigned)size, frame);
	send(query->peer.fd, frame, LENGTH_BYTES + size, 0);
	close(query->peer.fd);
}

static void serve_query(struct gateway *g, const struct datagram_peer *peer, bool over_tcp,
			const void *bytes, size_t size)
{
	static struct parse_request request = { PARSE_QUERY };
	struct query query = { *peer, over_tcp };
	struct route route = { { 0, PORT_DNS } };
	bool listed;

	if (size > sizeof request.bytes)
		return;
	memcpy(request.bytes, bytes, size);
	parser_call(g, &request, size, &query.parsed);
	if (query.parsed.outcome != PARSED_ALL)
		return;
	/* The client may be closed before a lookup ends, so the query needs its own descriptor. */
	if (over_tcp && (query.peer.fd = dup(peer->fd)) < 0)
		return;

	void *pending = memcpy(gateway_allocate(sizeof query), &query, sizeof query);
	if (query.parsed.rcode) {
		send_response(pending, query.parsed.rcode, NULL);
		return;
	}
	const char *name = query.parsed.host;
	enum decision decision =
		egress_decide_name(&g->rules, name, (struct service){ 0 }, &listed);
	if (decision == DECISION_ALLOWED && query.parsed.wants_address) {
		names_resolve(g, name, send_response, pending);
		return;
	}
	snprintf(route.host, sizeof route.host, "%.*s", RULE_MAX_NAME, name);
	if (decision && !is_search_for_allowed(g, name))
		route_send_event(&route, decision, 0, 0);
	send_response(pending, decision ? ns_r_nxdomain : ns_r_noerror, NULL);
}

void dns_serve_datagram(struct gateway *g, const struct datagram_peer *peer, const void *bytes,
			size_t size)
{
	serve_query(g, peer, false, bytes, size);
}

static void on_client(int fd, short what, void *context)
{
	struct client *client = context;
	size_t frame_size =
		LENGTH_BYTES + (client->size < LENGTH_BYTES ? 0 : ns_get16(client->bytes));
	ssize_t got = 0;

	/* A timeout, an empty query and an oversized query all count as the end of the client. */
	if (what & EV_READ && frame_size > client->size && frame_size <= sizeof client->bytes)
		got = recv(fd, client->bytes + client->size, frame_size - client->size, 0);

	if (got <= 0) {
		event_free(client->event);
		free(client);
		close(fd);
		client_count--;
		return;
	}
	client->size += (size_t)got;
	if (client->size == frame_size && frame_size > LENGTH_BYTES) {
		serve_query(client->gateway, &(struct datagram_peer){ fd }, true,
			    client->bytes + LENGTH_BYTES, frame_size - LENGTH_BYTES);
		client->size = 0;
	}
}

void dns_serve_connection(struct gateway *g, int fd)
{
	if (client_count == MAX_CLIENTS) {
		route_send_event(&(struct route){ { IPPROTO_TCP, PORT_DNS }, .host = "dns" },
				 DECISION_LIMIT, 0, 0);
		close(fd);
		return;
	}
	struct client *client = gateway_allocate(sizeof *client);

	client_count++;
	/* Close with a FIN, and not with the reset that inside.c makes the default. */
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 0 }, sizeof(struct linger));
	client->gateway = g;
	client->event = gateway_watch(g, fd, EV_READ, on_client, client);
	event_add(client->event, &(struct timeval){ CLIENT_TIMEOUT_S });
}

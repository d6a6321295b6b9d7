/*
 * Answers on port 53 of every address inside, so any resolv.conf will do.  No query is passed on.
 * An allowed name has one IPv4 address and no other record, so no HTTPS record can offer ECH or
 * QUIC.  Any other name does not exist.
 */
#include <arpa/nameser_compat.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/sbx-egress/gateway.h"

enum { TTL_S = 30, MAX_QUERY = 1232, MAX_CLIENTS = 64, CLIENT_TIMEOUT_S = 30, LENGTH = 2 };

struct query {
	struct datagram_peer peer;
	bool framed; /* the descriptor is a stream, and the query's own */
	struct parse_reply parsed;
};

struct client {
	struct gateway *gateway;
	struct event *event;
	size_t size;
	uint8_t bytes[LENGTH + MAX_QUERY];
};

static size_t clients;

void dns_read_search_domains(struct gateway *g, const char *path)
{
	struct file_text text;

	AUTO_FD int fd = path ? open(path, O_RDONLY | O_NONBLOCK) : -1;
	if (fd < 0 || file_read_fd(&g->arena, fd, path, 1 << 16, &text, &(struct error){ 0 }) < 0)
		return;
	for (char *line; (line = strsep(&text.data, "\n"));) {
		const char *word = strtok_r(line, " \t\r", &line);

		if (text_equal(word, "search") || text_equal(word, "domain"))
			while ((word = strtok_r(NULL, " \t\r", &line)))
				*LIST_PUSH(&g->arena, &g->search_domains) = arena_printf(
					&g->arena, ".%.*s",
					(int)(strlen(word) - (word[strlen(word) - 1] == '.')),
					word);
	}
}

/* In a pod, each lookup of an allowed name begins with a few such, which are not worth a report. */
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

static void answer(void *context, int rcode, const struct address *stand_in)
{
	static const uint8_t record[] = {
		NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, TTL_S, 0, NS_INADDRSZ
	};
	AUTO_FREE struct query *query = context;
	uint8_t frame[LENGTH + sizeof query->parsed.echo + sizeof record + NS_INADDRSZ];
	uint8_t *message = frame + LENGTH;
	uint8_t *end = mempcpy(message, query->parsed.echo, query->parsed.size);
	HEADER header;

	memcpy(&header, message, NS_HFIXEDSZ);
	header.rcode = (unsigned)rcode & 0xf;
	header.ancount = htons(stand_in != NULL);
	memcpy(message, &header, NS_HFIXEDSZ);
	if (stand_in)
		end = mempcpy(mempcpy(end, record, sizeof record), address_raw(stand_in),
			      NS_INADDRSZ);

	size_t size = (size_t)(end - message);
	if (!query->framed) {
		datagrams_reply(&query->peer, message, size);
		return;
	}
	ns_put16((unsigned)size, frame);
	send(query->peer.fd, frame, LENGTH + size, 0);
	close(query->peer.fd);
}

static void serve(struct gateway *g, const struct datagram_peer *peer, bool framed,
		  const void *bytes, size_t size)
{
	static struct parse_request request = { PARSE_QUERY };
	struct query query = { *peer, framed };
	struct route route = { { 0, PORT_DNS } };
	bool listed;

	if (size > MAX_QUERY)
		return;
	memcpy(request.bytes, bytes, size);
	reader_ask(g, &request, size, &query.parsed);
	if (query.parsed.outcome != PARSED_ALL || (framed && (query.peer.fd = dup(peer->fd)) < 0))
		return;

	void *kept = memcpy(gateway_allocate(sizeof query), &query, sizeof query);
	const char *name = query.parsed.host;
	enum decision decision =
		egress_decide_name(&g->rules, name, (struct service){ 0 }, &listed);
	if (decision == DECISION_ALLOWED && query.parsed.wants_address) {
		names_resolve(g, name, answer, kept);
		return;
	}
	snprintf(route.host, sizeof route.host, "%.*s", RULE_MAX_NAME, name);
	if (decision && !is_search_for_allowed(g, name))
		route_report(&route, decision, 0, 0);
	answer(kept, decision ? ns_r_nxdomain : ns_r_noerror, NULL);
}

void dns_serve_datagram(struct gateway *g, const struct datagram_peer *peer, const void *bytes,
			size_t size)
{
	serve(g, peer, false, bytes, size);
}

static void on_client(int fd, short what, void *context)
{
	struct client *client = context;
	size_t wanted = LENGTH + (client->size < LENGTH ? 0 : ns_get16(client->bytes));
	ssize_t got = what & EV_READ && wanted > client->size && wanted <= sizeof client->bytes ?
			      recv(fd, client->bytes + client->size, wanted - client->size, 0) :
			      0;

	if (got <= 0) {
		event_free(client->event);
		free(client);
		close(fd);
		clients--;
		return;
	}
	client->size += (size_t)got;
	if (client->size == wanted && wanted > LENGTH) {
		serve(client->gateway, &(struct datagram_peer){ fd }, true, client->bytes + LENGTH,
		      wanted - LENGTH);
		client->size = 0;
	}
}

void dns_serve_stream(struct gateway *g, int fd)
{
	if (clients == MAX_CLIENTS) {
		close(fd);
		return;
	}
	struct client *client = gateway_allocate(sizeof *client);

	clients++;
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 0 }, sizeof(struct linger));
	client->gateway = g;
	client->event = gateway_watch(g, fd, EV_READ, on_client, client);
	event_add(client->event, &(struct timeval){ CLIENT_TIMEOUT_S });
}

#include "cmd/sbx-broker/session.h"

#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cmd/sbx-broker/request.h"
#include "cmd/sbx-broker/response.h"
#include "cmd/sbx-broker/tls.h"
#include "egress/decide.h"
#include "protocol/broker.h"

enum { STEPS_PER_EVENT = 16, DRAIN_TIMEOUT_S = 5 };
enum { TLS_HANDSHAKE_RECORD = 22 };

/*
 * How much is read at once.  The broker's memory is not charged to the container, so only a few
 * sessions get the large size, after they have carried LARGE_AFTER_BYTES.
 */
enum {
	SMALL_READ = 16 << 10,
	LARGE_READ = 256 << 10,
	LARGE_SLOTS = 16,
	LARGE_AFTER_BYTES = 1 << 20
};

/* The gateway sizes the sockets' buffers by the counts, so it gets them each time they double. */
enum { FIRST_REPORT_BYTES = 8 << 10, MAX_REPORT_STEP = 16 << 20 };

enum phase {
	PHASE_DETECTING, /* waits for the workload's first byte, which shows whether it uses TLS */
	PHASE_HANDSHAKE,
	PHASE_HTTP,
	PHASE_DRAINING, /* drops the client's input, so that no reset overtakes the last response */
	PHASE_ENDED,
};

struct session {
	struct arena arena;
	struct exchange exchange;
	enum phase phase;
	int link_fd;
	struct event *client, *server, *link, *timer;
	struct event *resume; /* continues the session after the others have had their turn */
	size_t read_size;
	uint64_t next_report; /* the sum of the byte counts at which the gateway gets them */
	TAILQ_ENTRY(session) entry;
};

static TAILQ_HEAD(, session) sessions = TAILQ_HEAD_INITIALIZER(sessions);
static size_t large_sessions;

static void report(const struct session *s, enum decision decision)
{
	const struct exchange *x = &s->exchange;
	struct tally event = { decision, .host = *x->refused_host ? x->refused_host : x->host,
			       .sent = x->server.sent, .received = x->client.sent };

	broker_send_report(s->link_fd, &event);
}

static void end_session(struct session *s)
{
	struct event *events[] = { s->client, s->server, s->link, s->timer, s->resume };

	report(s, DECISION_ALLOWED);
	ARRAY_EACH(event, events)
		event_free(*event);
	exchange_free(&s->exchange);
	close(s->link_fd);
	large_sessions -= s->read_size == LARGE_READ;
	TAILQ_REMOVE(&sessions, s, entry);
	arena_free(&s->arena);
	free(s);
}

static void note_traffic(struct session *s)
{
	struct exchange *x = &s->exchange;
	uint64_t total = x->server.sent + x->client.sent;

	if (total < s->next_report)
		return;
	s->next_report = total + MIN(total, MAX_REPORT_STEP);
	report(s, DECISION_ALLOWED);
	if (total < LARGE_AFTER_BYTES || s->read_size == LARGE_READ ||
	    large_sessions == LARGE_SLOTS)
		return;
	large_sessions++;
	s->read_size = LARGE_READ;
}

/* Each of the next functions does one phase's work, and returns false if it has to wait. */

static bool detect(struct session *s)
{
	struct exchange *x = &s->exchange;
	char first = 0;
	ssize_t got = recv(x->client.fd, &first, 1, MSG_PEEK);

	if (got < 0 && errno == EAGAIN)
		return false;
	x->secure = first == TLS_HANDSHAKE_RECORD;
	bool failed = got <= 0 || (x->secure && !tls_start(&x->client, &x->server, x->host));
	s->phase = failed ? PHASE_ENDED : PHASE_HANDSHAKE;
	return true;
}

/* The two handshakes overlap.  No request is read until the server's is over. */
static bool shake_hands(struct session *s)
{
	struct exchange *x = &s->exchange;
	bool server_over = peer_handshake(&x->server);
	peer_flush(&x->server);
	bool client_over = peer_handshake(&x->client);
	peer_flush(&x->client);

	if (x->client.broken) {
		s->phase = PHASE_ENDED;
		return true;
	}
	if (!server_over || !client_over)
		return false;
	/* Wait for the request first: some clients discard an answer that comes before it. */
	if (x->server.broken && !x->client.in.size && !x->client.ended)
		return peer_receive(&x->client, SMALL_READ);

	event_del(s->timer);
	s->phase = PHASE_HTTP;
	exchange_begin(x);
	long verdict = x->secure ? SSL_get_verify_result(x->server.tls) : X509_V_OK;
	if (verdict != X509_V_OK)
		exchange_fail(x, DECISION_CERTIFICATE, "502 Bad Gateway",
			      "the certificate of %s is refused: %s; to trust another authority, "
			      "start sbx-runtime with SSL_CERT_FILE",
			      x->host, X509_verify_cert_error_string(verdict));
	else if (x->server.broken || (x->secure && !SSL_get0_peer_certificate(x->server.tls)))
		exchange_fail(x, DECISION_ALLOWED, "502 Bad Gateway",
			      "the TLS handshake with %s failed", x->host);
	return true;
}

/* Moves one batch from one peer to the other, if the last batch has been sent. */
static bool forward(struct session *s, struct peer *from, struct peer *to,
		    bool advance(struct exchange *))
{
	bool moved = peer_flush(to);

	if (to->out.size)
		return moved;
	if (from->in.size < EXCHANGE_MAX_HEAD + EXCHANGE_MAX_HELD_BODY)
		moved |= peer_receive(from, s->read_size);
	while (advance(&s->exchange))
		moved = true;
	return peer_flush(to) || moved;
}

static bool serve_http(struct session *s)
{
	struct exchange *x = &s->exchange;
	bool moved = x->request_stage != STAGE_CLOSED &&
		     forward(s, &x->client, &x->server, request_advance);

	moved |= x->response_stage != STAGE_CLOSED &&
		 forward(s, &x->server, &x->client, response_advance);
	note_traffic(s);
	if (x->response_stage == STAGE_CLOSED) {
		if (x->refusal != DECISION_ALLOWED)
			report(s, x->refusal);
		s->phase = PHASE_DRAINING;
		return true;
	}
	if (moved || x->server.out.size)
		return moved;

	/* All that the client sent has been passed on, or waits for a response to end. */
	if (x->client.broken || x->client.unwritable ||
	    (x->client.ended && x->request_stage == STAGE_HEAD && !x->client.out.size)) {
		s->phase = PHASE_ENDED;
		return true;
	}
	if (!x->client.ended || x->client.in.size || x->server.finishing)
		return false;
	/* The client may have closed only its sending side, so the response is still passed on. */
	report(s, DECISION_ALLOWED);
	peer_finish(&x->server, true /* clean */);
	return true;
}

static bool drain(struct session *s)
{
	struct peer *client = &s->exchange.client;
	bool moved = peer_flush(client);

	moved |= peer_discard(client);
	if (client->out.size)
		return moved;
	if (client->ended) {
		s->phase = PHASE_ENDED;
		return true;
	}
	event_add(s->timer, &(struct timeval){ DRAIN_TIMEOUT_S });
	return moved;
}

/* Events are edge-triggered, so a session that uses up its steps is resumed by a timer. */
static void on_socket(int fd, short what, void *session)
{
	static bool (*const steps[])(struct session *) = { detect, shake_hands, serve_http, drain };
	struct session *s = session;
	bool moved = true;

	(void)fd, (void)what;
	for (int i = 0; moved && s->phase != PHASE_ENDED && i < STEPS_PER_EVENT; i++)
		moved = steps[s->phase](s);
	if (s->phase == PHASE_ENDED) {
		end_session(s);
	} else if (moved) {
		event_add(s->resume, &(struct timeval){ 0 });
	} else {
		peer_trim(&s->exchange.client);
		peer_trim(&s->exchange.server);
	}
}

static void on_timeout(int fd, short what, void *session)
{
	struct session *s = session;

	(void)fd, (void)what;
	if (s->phase == PHASE_DETECTING)
		report(s, DECISION_TOO_SLOW);
	end_session(s);
}

/* The gateway sends nothing more on a link, so a readable link has been closed. */
static void on_link_closed(int fd, short what, void *session)
{
	(void)fd, (void)what;
	end_session(session);
}

static struct event *new_event(struct event_base *events, int fd, short what,
			       event_callback_fn callback, struct session *s)
{
	struct event *event = event_new(events, fd, what, callback, s);

	if (!event || (fd >= 0 && event_add(event, NULL) < 0))
		abort();
	return event;
}

void session_start(struct event_base *events, const struct config *config, int link_fd)
{
	const short both = EV_READ | EV_WRITE | EV_ET | EV_PERSIST;
	struct session *s = calloc(1, sizeof *s);
	struct broker_connection connection = { .inside_fd = -1, .outside_fd = -1 };

	if (!s)
		abort();
	int result =
		broker_receive_connection(&s->arena, link_fd, &connection, &(struct error){ 0 });
	struct brokering brokering = { 0 };
	if (result == 0)
		brokering =
			egress_decide_brokering(&config->rules, connection.host, connection.port);
	/* Neither applies if the rules have changed since the gateway decided. */
	if (!brokering.read_only && !brokering.has_secret) {
		fd_drop(&connection.inside_fd);
		fd_drop(&connection.outside_fd);
		close(link_fd);
		arena_free(&s->arena);
		free(s);
		return;
	}

	s->exchange = (struct exchange){
		.host = connection.host,
		.port = connection.port,
		.read_only = brokering.read_only,
		.keys = config_keys(&s->arena, config, connection.host, connection.port),
		.client.fd = connection.inside_fd,
		.server.fd = connection.outside_fd,
	};
	s->link_fd = link_fd;
	s->read_size = SMALL_READ;
	s->next_report = FIRST_REPORT_BYTES;
	s->client = new_event(events, connection.inside_fd, both, on_socket, s);
	s->server = new_event(events, connection.outside_fd, both, on_socket, s);
	s->link = new_event(events, link_fd, EV_READ, on_link_closed, s);
	s->timer = new_event(events, -1, 0, on_timeout, s);
	s->resume = new_event(events, -1, 0, on_socket, s);
	event_add(s->timer, &(struct timeval){ TRAFFIC_HEAD_TIMEOUT_S });
	TAILQ_INSERT_TAIL(&sessions, s, entry);
	on_socket(-1, EV_READ, s);
}

static bool is_unchanged(const struct exchange *x, const struct config *config)
{
	AUTO_ARENA struct arena arena = { 0 };
	key_list keys = config_keys(&arena, config, x->host, x->port);
	bool same =
		keys.count == x->keys.count &&
		x->read_only == egress_decide_brokering(&config->rules, x->host, x->port).read_only;

	for (size_t i = 0; same && i < keys.count; i++)
		same = text_equal(keys.items[i].header, x->keys.items[i].header) &&
		       text_equal(keys.items[i].placeholder, x->keys.items[i].placeholder) &&
		       text_equal(keys.items[i].value, x->keys.items[i].value);
	return same;
}

void session_end_changed(const struct config *config)
{
	for (struct session *s = TAILQ_FIRST(&sessions), *next; s; s = next) {
		next = TAILQ_NEXT(s, entry);
		if (!is_unchanged(&s->exchange, config))
			end_session(s);
	}
}

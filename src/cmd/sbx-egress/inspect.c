#include "cmd/sbx-egress/inspect.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cmd/sbx-egress/buffers.h"
#include "cmd/sbx-egress/parser.h"

/* An interim answer, such as "100 Continue", must fit in the smallest socket buffer. */
enum { MAX_ANSWER_BYTES = 4096 };

static struct parse_request request;

bool inspect_is_web(const struct connection *c)
{
	return c->route.service.port == PORT_HTTP || c->route.service.port == PORT_HTTPS;
}

static enum step refuse(const struct connection *c, enum decision decision)
{
	route_send_event(&c->route, decision, 0, 0);
	return STEP_FAILED;
}

static enum step refuse_other_host(const struct connection *c, const char *host)
{
	struct route route = c->route;

	snprintf(route.host, sizeof route.host, "%.*s", RULE_MAX_NAME, host);
	snprintf(route.detail, sizeof route.detail, "%.*s", TRAFFIC_MAX_HOST, c->route.host);
	route_send_event(&route, DECISION_MISMATCH, 0, 0);
	return STEP_FAILED;
}

/* Keeps the first `size` bytes of `request`, to be parsed again with those that follow. */
static void keep_undecided(struct inspection *state, size_t size)
{
	free(state->undecided);
	state->undecided = size ? memcpy(gateway_allocate(size), request.bytes, size) : NULL;
	state->undecided_size = size;
}

void inspect_end(struct connection *c)
{
	keep_undecided(&c->inspection, 0);
}

static enum step wait_for_more(struct connection *c, size_t queued)
{
	if (!c->inspection.incomplete_size)
		event_add(c->timer, &(struct timeval){ TRAFFIC_HEAD_TIMEOUT_S });
	c->inspection.incomplete_size = queued;
	buffers_fit_head(c, queued);
	/* Peek again, which makes the kernel advertise the larger window. */
	return STEP_PROGRESS;
}

/* Acts on the parser's reply to the first `size` bytes of `request`. */
static enum step approve(struct connection *c, const struct parse_reply *reply, size_t size)
{
	struct inspection *state = &c->inspection;
	size_t forwarded = state->undecided_size;
	bool full = size == sizeof request.bytes;

	if (reply->outcome == PARSED_INCOMPLETE)
		return full ? refuse(c, DECISION_TOO_LARGE) : wait_for_more(c, size - forwarded);
	if (reply->outcome == PARSED_UNDECIDED && !full) {
		keep_undecided(state, size);
		c->up.allowance = size - forwarded;
		return STEP_PROGRESS;
	}
	if (reply->outcome == PARSED_BAD ||
	    (reply->outcome == PARSED_PART && reply->size <= forwarded))
		return refuse(c, DECISION_UNREADABLE);
	if (*reply->host && !text_equal(reply->host, c->route.host))
		return refuse_other_host(c, reply->host);

	event_del(c->timer);
	keep_undecided(state, 0);
	state->incomplete_size = 0;
	state->parsed = reply->state;
	state->in_body = reply->in_body;
	c->up.allowance = reply->outcome == PARSED_PART ? reply->size - forwarded + reply->unseen :
							  UINT64_MAX;
	if (reply->may_switch) {
		state->awaits_answer = true;
		c->down.allowance = 0;
	}
	return STEP_PROGRESS;
}

enum step inspect_request(struct connection *c)
{
	const struct inspection *state = &c->inspection;
	size_t kept = state->undecided_size;
	struct parse_reply reply;

	ssize_t got =
		recv(c->inside_fd, request.bytes + kept, sizeof request.bytes - kept, MSG_PEEK);
	if (got < 0)
		return errno == EAGAIN ? STEP_BLOCKED : STEP_FAILED;
	if (got == 0) {
		c->up.allowance = 1; /* lets the pump read the end of file */
		return c->phase == PHASE_WAITING ? STEP_FAILED : STEP_PROGRESS;
	}
	/* Only the server's answer shows whether these bytes are a request or the new protocol. */
	if ((state->awaits_answer && !state->in_body) || (size_t)got == state->incomplete_size)
		return STEP_BLOCKED;

	if (kept)
		memcpy(request.bytes, state->undecided, kept);
	request.kind = inspect_is_web(c) ? PARSE_WEB : PARSE_ANY;
	request.state = state->parsed;
	parser_call(c->gateway, &request, kept + (size_t)got, &reply);
	return approve(c, &reply, kept + (size_t)got);
}

enum step inspect_answer(struct connection *c)
{
	struct parse_reply reply = { PARSED_BAD };

	ssize_t got = recv(c->outside_fd, request.bytes, MAX_ANSWER_BYTES, MSG_PEEK);
	if (got < 0)
		return errno == EAGAIN ? STEP_BLOCKED : STEP_FAILED;
	request.kind = PARSE_ANSWER;
	request.state = c->inspection.parsed;
	if (got > 0)
		parser_call(c->gateway, &request, (size_t)got, &reply);

	if (reply.outcome == PARSED_INCOMPLETE && got < MAX_ANSWER_BYTES &&
	    poll(&(struct pollfd){ c->outside_fd, POLLRDHUP }, 1, 0) == 0)
		return STEP_BLOCKED;
	c->inspection.awaits_answer = reply.outcome == PARSED_PART;
	c->down.allowance = reply.outcome == PARSED_PART ? reply.size : UINT64_MAX;
	if (reply.outcome == PARSED_ALL)
		c->up.allowance = UINT64_MAX;
	return STEP_PROGRESS;
}

/* Fuzzes the bytes that a microVM's guest sends to a host that has two sessions running. */
#include <fcntl.h>
#include <sys/param.h>

#include "cmd/sbx-microvm/sessions.h"
#include "fuzz.h"

static void start_session(struct sessions *all, size_t credit)
{
	struct session_request request = { { "{}", 2 } };

	ARRAY_EACH(fd, request.fds)
		MUST(*fd = open("/dev/zero", O_RDWR | O_CLOEXEC));
	int number = sessions_start(all, &request, err);
	MUST(number);
	/* Start with part of the window used, so that a short input can reach its end. */
	all->at[number].flows[2].credit = credit;
	all->at[number].flows[2].unacknowledged = FLOW_WINDOW - credit;
}

static void check_session(struct sessions *all, unsigned number, bool pump)
{
	struct session *session = &all->at[number];

	for (int i = 0; session->state != SESSION_FREE && i < LINK_STREAMS; i++) {
		struct flow *flow = &session->flows[i];

		CHECK(flow->credit + flow->buffered + flow->unacknowledged <= FLOW_WINDOW,
		      "beyond the window");
		if (pump)
			flow_pump(flow);
	}
	CHECK(all->link.queued < 6UL * LINK_MAX_PAYLOAD, "%zu bytes are queued", all->link.queued);

	const struct frame_exit *exit = sessions_collect(all, number);
	CHECK(!exit || (exit->signal <= 64 && !exit->text[LINK_MAX_TEXT]), "an impossible end");
}

/*
 * The first byte sets the size of the pieces in which the rest arrives, and whether the guest's
 * FRAME_HELLO has been received already.
 */
void fuzz_one(const char *data, size_t size)
{
	static struct sessions all;
	size_t piece = size ? 1 + (unsigned char)data[0] / 2 : 1;

	sessions_open(&all, -1);
	all.got_hello = size && data[0] & 1;
	start_session(&all, 100);
	start_session(&all, FLOW_WINDOW);
	for (size_t at = 1; at < size; at += piece) {
		if (link_feed(&all.link, data + at, MIN(piece, size - at), err) < 0) {
			CHECK(err->code == EPROTO || err->code == ESTALE, "%s", err->text);
			break;
		}
		if (data[at] == 'q')
			sessions_abandon(&all, 1);
		for (unsigned number = 0; number < 2; number++)
			check_session(&all, number, at % 3 == 0);
	}
	sessions_close(&all);
}

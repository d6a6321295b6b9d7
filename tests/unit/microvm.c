/* The link to a microVM: what the host makes of honest guests, and of lying ones. */
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "cmd/sbx-microvm/sessions.h"
#include "unit.h"

/* A host with session 0 running.  The test holds the guest's port and the streams' far ends. */
struct rig {
	struct sessions host;
	int port_fd, far_fds[LINK_STREAMS];
};

static int tell(struct rig *rig, struct frame frame, const void *payload)
{
	TRY(link_feed(&rig->host.link, &frame, sizeof frame, err));
	return link_feed(&rig->host.link, payload, MIN(frame.size, LINK_MAX_PAYLOAD), err);
}

static struct rig *rig_open(void)
{
	struct rig *rig = ARENA_NEW(arena, struct rig);
	struct session_request request = { { "{}", 2 } };
	int ends[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	sessions_open(&rig->host, ends[0]);
	rig->port_fd = ends[1];
	MUST(tell(rig, (struct frame){ FRAME_HELLO, .size = strlen(LINK_VERSION) }, LINK_VERSION));
	for (int i = 0; i < LINK_STREAMS; i++) {
		MUST(pipe2(ends, O_NONBLOCK));
		request.fds[i] = ends[i != 0];
		rig->far_fds[i] = ends[i == 0];
	}
	assert_int_equal(sessions_start(&rig->host, &request, err), 0);
	return rig;
}

static void rig_close(struct rig *rig)
{
	sessions_close(&rig->host);
	close(rig->port_fd);
	ARRAY_EACH(fd, rig->far_fds)
		fd_drop(fd);
}

static const char zeros[LINK_MAX_PAYLOAD];

TEST(microvm_refuses_each_lie)
{
	static const struct {
		struct frame frames[5]; /* the last is the lie */
		const char *words, *payload;
	} rows[] = {
		{ { { FRAME_TYPES } }, "unknown type" },
		{ { { FRAME_DATA, 1, .size = LINK_MAX_PAYLOAD + 1 } }, "cannot hold" },
		{ { { FRAME_DATA, 1, .size = UINT32_MAX } }, "cannot hold" },
		{ { { FRAME_EXIT, .size = sizeof(struct frame_exit) } }, "cannot hold" },
		{ { { FRAME_EXIT, .size = 2 } }, "cannot hold" },
		{ { { FRAME_DATA, 1, LINK_SESSIONS, .size = 1 } }, "no session" },
		{ { { FRAME_DATA, LINK_STREAMS, .size = 1 } }, "no session" },
		{ { { FRAME_DATA, 1, 1, .size = 1 } }, "not running" },
		{ { { FRAME_DATA, 0, .size = 1 } }, "out of turn" },
		{ { { FRAME_HELLO } }, "out of turn" },
		{ { { FRAME_SIGNAL, .value = SIGKILL } }, "out of turn" },
		{ { { FRAME_CREDIT, 0, .value = 1 } }, "out of turn" },
		{ { { FRAME_CREDIT, 1 } }, "out of turn" },
		{ { { FRAME_REFUSE, 1 } }, "out of turn" },
		{ { { FRAME_END, 1 }, { FRAME_DATA, 1, .size = 1 } }, "out of turn" },
		{ { { FRAME_EXIT, .size = 3 }, { FRAME_EXIT, .size = 3 } }, "not running" },
		{ { { FRAME_EXIT, .size = 3 } }, "signal 19", "\0\23\0" },
		{ { { FRAME_EXIT, .size = 3 } }, "signal 65", "\0\101\0" },
		{ { { FRAME_EXIT, .size = 3 } }, "flags 0x4", "\0\0\4" },
		{ { { FRAME_DATA, 1, .size = LINK_MAX_PAYLOAD },
		    { FRAME_DATA, 1, .size = LINK_MAX_PAYLOAD },
		    { FRAME_DATA, 1, .size = LINK_MAX_PAYLOAD },
		    { FRAME_DATA, 1, .size = LINK_MAX_PAYLOAD },
		    { FRAME_DATA, 1, .size = 1 } },
		  "out of turn" },
	};

	ARRAY_EACH(row, rows) {
		struct rig *rig = rig_open();
		size_t last = 0;

		while (last + 1 < COUNT_OF(row->frames) && row->frames[last + 1].type)
			MUST(tell(rig, row->frames[last++], zeros));
		CHECK(tell(rig, row->frames[last], row->payload ?: zeros) == -EPROTO &&
			      strstr(err->text, row->words),
		      "row %td: %s", row - rows, err->text);
		rig_close(rig);
	}
}

TEST(microvm_wants_a_greeting_from_its_own_version)
{
	struct rig *rig = ARENA_NEW(arena, struct rig);

	sessions_open(&rig->host, -1);
	REFUSED(tell(rig, (struct frame){ FRAME_END }, zeros), EPROTO, "before the greeting");
	REFUSED(tell(rig, (struct frame){ FRAME_HELLO, .size = 3 }, "0/0"), ESTALE,
		"run sbx-prepare-microvm again");
	sessions_close(&rig->host);
}

static int obey(void *context, const struct frame *frame, const void *payload, struct error *fault)
{
	struct flow *flows = context;
	return frame->type < FRAME_DATA ? 0 :
					  flow_accept(&flows[frame->stream], frame, payload, fault);
}

/* The guest runs `cat`, which is one pipe.  Every party moves at random, and reads what it likes.
 */
TEST(microvm_carries_bytes_unchanged_at_any_pace)
{
	enum { TOTAL = 12 * FLOW_WINDOW };
	struct rig *rig = rig_open();
	struct flow *near = rig->host.at[0].flows, far[2];
	struct link *guest = ARENA_NEW(arena, struct link);
	struct link *links[] = { &rig->host.link, guest };
	struct flow *flows[] = { &near[0], &near[1], &far[0], &far[1] };
	uint8_t *sent = arena_alloc(arena, TOTAL, 1), *got = arena_alloc(arena, TOTAL + 1, 1);
	size_t written = 0, taken = 0;
	int cat[2];

	for (size_t i = 0; i < TOTAL; i++)
		sent[i] = (uint8_t)random_bits();
	MUST(pipe2(cat, O_NONBLOCK));
	*guest = (struct link){ rig->port_fd, obey, far };
	far[0] = flow_open(guest, 0, 0, FLOW_SINK, cat[1]);
	far[1] = flow_open(guest, 0, 1, FLOW_SOURCE, cat[0]);

	for (ssize_t step = 0, done = -1; done != 0; step++) {
		size_t size = 1 + random_below(PICK(((size_t[]){ 7, 5000, 100000 })));

		CHECK(step < 1000000, "stuck after %zu bytes", taken);
		flow_pump(PICK(flows));
		MUST(link_flush(PICK(links), err));
		MUST(link_receive(PICK(links), err));
		if (written < TOTAL) {
			ssize_t put =
				write(rig->far_fds[0], sent + written, MIN(size, TOTAL - written));
			written += (size_t)MAX(put, 0);
		} else {
			fd_drop(&rig->far_fds[0]);
		}

		/* Unread, it backs up all the way to the writer. */
		CHECK(step != 2000 || written < TOTAL / 2, "%zu bytes are under way", written);
		if (step > 2000)
			done = read(rig->far_fds[1], got + taken, MIN(size, TOTAL + 1 - taken));
		taken += (size_t)MAX(done, 0);
	}
	assert_int_equal(taken, TOTAL);
	assert_memory_equal(got, sent, TOTAL);
	link_free(guest);
	rig_close(rig);
}

/* It gives credit and sends data for ever, within the rules, but never reads. */
TEST(microvm_queues_little_for_a_guest_that_is_deaf)
{
	struct rig *rig = rig_open();
	struct flow *flows = rig->host.at[0].flows;
	char sink[LINK_MAX_PAYLOAD];

	for (int step = 0; step < 2000; step++) {
		uint32_t size = (uint32_t)MIN(flows[1].credit, 1 + random_below(sizeof zeros));

		MUST(tell(rig,
			  (struct frame){ FRAME_CREDIT, .value = FLOW_WINDOW - flows[0].credit },
			  zeros));
		if (size)
			MUST(tell(rig, (struct frame){ FRAME_DATA, 1, .size = size }, zeros));
		CHECK(write(rig->far_fds[0], zeros, sizeof zeros) &&
			      read(rig->far_fds[1], sink, sizeof sink),
		      "a stream has closed");
		flow_pump(&flows[random_below(2)]);
	}
	CHECK(rig->host.link.queued < 6UL * LINK_MAX_PAYLOAD, "%zu bytes", rig->host.link.queued);
	rig_close(rig);
}

TEST(microvm_holds_an_exit_back_until_the_output_is_written)
{
	struct rig *rig = rig_open();
	char text[8] = "";

	MUST(tell(rig, (struct frame){ FRAME_DATA, 2, .size = 4 }, "last"));
	MUST(tell(rig, (struct frame){ FRAME_EXIT, .size = 6 }, "\7\0\1why"));
	assert_null(sessions_collect(&rig->host, 0));
	flow_pump(&rig->host.at[0].flows[2]);

	const struct frame_exit *exit = sessions_collect(&rig->host, 0);
	CHECK(exit && exit->code == 7 && exit->hits == EXIT_HIT_MEMORY &&
		      text_equal(exit->text, "why"),
	      "another end");
	CHECK(read(rig->far_fds[2], text, sizeof text) == 4 && text_equal(text, "last"), "%s",
	      text);
	rig_close(rig);
}

/* The link to a microVM: how the host handles guests that keep the protocol, or break it. */
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "cmd/sbx-microvm/sessions.h"
#include "unit.h"

/* A host with session 0 running.  The test holds the guest's port and the streams' other ends. */
struct fixture {
	struct sessions host;
	int port_fd, peer_fds[STANDARD_STREAMS];
};

static int guest_sends(struct fixture *fixture, struct frame frame, const void *payload)
{
	TRY(link_feed(&fixture->host.link, &frame, sizeof frame, err));
	return link_feed(&fixture->host.link, payload, MIN(frame.size, LINK_MAX_PAYLOAD), err);
}

static struct fixture *fixture_open(void)
{
	struct fixture *fixture = ARENA_NEW(arena, struct fixture);
	struct session_request request = { { "{}", 2 } };
	int ends[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	sessions_open(&fixture->host, ends[0]);
	fixture->port_fd = ends[1];
	MUST(guest_sends(fixture, (struct frame){ FRAME_HELLO, .size = strlen(LINK_VERSION) },
			 LINK_VERSION));
	for (int i = 0; i < STANDARD_STREAMS; i++) {
		MUST(pipe2(ends, O_NONBLOCK));
		request.fds[i] = ends[i != 0];
		fixture->peer_fds[i] = ends[i == 0];
	}
	assert_int_equal(sessions_start(&fixture->host, &request, err), 0);
	return fixture;
}

static void fixture_close(struct fixture *fixture)
{
	sessions_close(&fixture->host);
	close(fixture->port_fd);
	ARRAY_EACH(fd, fixture->peer_fds)
		fd_drop(fd);
}

static const char zeros[LINK_MAX_PAYLOAD];

TEST(microvm_refuses_each_invalid_frame)
{
	static const struct {
		struct frame frames[5]; /* the last one is invalid */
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
		{ { { FRAME_STARTED }, { FRAME_STARTED } }, "out of turn" },
		{ { { FRAME_LEFT, .size = 3 } }, "out of turn" },
		{ { { FRAME_ORDER, .size = sizeof(struct frame_order) } }, "out of turn" },
		{ { { FRAME_DATA, EXTRA_INPUT, .size = 1 } }, "out of turn" },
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
		struct fixture *fixture = fixture_open();
		size_t last = 0;

		while (last + 1 < COUNT_OF(row->frames) && row->frames[last + 1].type)
			MUST(guest_sends(fixture, row->frames[last++], zeros));
		CHECK(guest_sends(fixture, row->frames[last], row->payload ?: zeros) == -EPROTO &&
			      strstr(err->text, row->words),
		      "row %td: %s", row - rows, err->text);
		fixture_close(fixture);
	}
}

TEST(microvm_requires_a_hello_of_its_own_version)
{
	struct fixture *fixture = ARENA_NEW(arena, struct fixture);

	sessions_open(&fixture->host, -1);
	REFUSED(guest_sends(fixture, (struct frame){ FRAME_END }, zeros), EPROTO,
		"before the greeting");
	REFUSED(guest_sends(fixture, (struct frame){ FRAME_HELLO, .size = 3 }, "0/0"), ESTALE,
		"run sbx-prepare-microvm again");
	sessions_close(&fixture->host);
}

static int guest_handle_frame(void *context, const struct frame *frame, const void *payload,
			      struct error *fault)
{
	struct flow *flows = context;
	return frame->type < FRAME_DATA ? 0 :
					  flow_accept(&flows[frame->stream], frame, payload, fault);
}

/*
 * A pipe plays the part of `cat` in the guest.  The steps run in random order, with reads and
 * writes of random sizes.
 */
TEST(microvm_carries_bytes_unchanged_at_any_pace)
{
	enum { TOTAL = 12 * FLOW_WINDOW };
	struct fixture *fixture = fixture_open();
	struct flow *host_flows = fixture->host.at[0].flows, guest_flows[2];
	struct link *guest = ARENA_NEW(arena, struct link);
	struct link *links[] = { &fixture->host.link, guest };
	struct flow *flows[] = { &host_flows[0], &host_flows[1], &guest_flows[0], &guest_flows[1] };
	uint8_t *sent = arena_alloc(arena, TOTAL, 1), *got = arena_alloc(arena, TOTAL + 1, 1);
	size_t written = 0, taken = 0;
	int cat[2];

	for (size_t i = 0; i < TOTAL; i++)
		sent[i] = (uint8_t)random_bits();
	MUST(pipe2(cat, O_NONBLOCK));
	*guest = (struct link){ fixture->port_fd, guest_handle_frame, guest_flows };
	guest_flows[0] = flow_open(guest, 0, 0, FLOW_SINK, cat[1]);
	guest_flows[1] = flow_open(guest, 0, 1, FLOW_SOURCE, cat[0]);

	for (ssize_t step = 0, done = -1; done != 0; step++) {
		size_t size = 1 + random_below(PICK(((size_t[]){ 7, 5000, 100000 })));

		CHECK(step < 1000000, "stuck after %zu bytes", taken);
		flow_pump(PICK(flows));
		MUST(link_flush(PICK(links), err));
		MUST(link_receive(PICK(links), err));
		if (written < TOTAL) {
			ssize_t put = write(fixture->peer_fds[0], sent + written,
					    MIN(size, TOTAL - written));
			written += (size_t)MAX(put, 0);
		} else {
			fd_drop(&fixture->peer_fds[0]);
		}

		/* While nothing reads the output, back-pressure must stop the writer. */
		CHECK(step != 2000 || written < TOTAL / 2, "%zu bytes are under way", written);
		if (step > 2000)
			done = read(fixture->peer_fds[1], got + taken,
				    MIN(size, TOTAL + 1 - taken));
		taken += (size_t)MAX(done, 0);
	}
	assert_int_equal(taken, TOTAL);
	assert_memory_equal(got, sent, TOTAL);
	link_free(guest);
	fixture_close(fixture);
}

/* The guest gives credit and sends data for ever, within the rules, but never reads its port. */
TEST(microvm_queues_little_for_a_guest_that_never_reads)
{
	struct fixture *fixture = fixture_open();
	struct flow *flows = fixture->host.at[0].flows;
	char sink[LINK_MAX_PAYLOAD];

	for (int step = 0; step < 2000; step++) {
		uint32_t size = (uint32_t)MIN(flows[1].credit, 1 + random_below(sizeof zeros));

		MUST(guest_sends(
			fixture,
			(struct frame){ FRAME_CREDIT, .value = FLOW_WINDOW - flows[0].credit },
			zeros));
		if (size)
			MUST(guest_sends(fixture, (struct frame){ FRAME_DATA, 1, .size = size },
					 zeros));
		CHECK(write(fixture->peer_fds[0], zeros, sizeof zeros) &&
			      read(fixture->peer_fds[1], sink, sizeof sink),
		      "a stream has closed");
		flow_pump(&flows[random_below(2)]);
	}
	CHECK(fixture->host.link.queued < 6UL * LINK_MAX_PAYLOAD, "%zu bytes",
	      fixture->host.link.queued);
	fixture_close(fixture);
}

TEST(microvm_holds_an_exit_back_until_the_output_is_written)
{
	struct fixture *fixture = fixture_open();
	char text[8] = "";

	MUST(guest_sends(fixture, (struct frame){ FRAME_DATA, 2, .size = 4 }, "last"));
	MUST(guest_sends(fixture, (struct frame){ FRAME_EXIT, .size = 6 }, "\7\0\1why"));
	assert_null(sessions_collect(&fixture->host, 0));
	flow_pump(&fixture->host.at[0].flows[2]);

	const struct frame_exit *exit = sessions_collect(&fixture->host, 0);
	CHECK(exit && exit->code == 7 && exit->hits == EXIT_HIT_MEMORY &&
		      text_equal(exit->text, "why"),
	      "another end");
	CHECK(read(fixture->peer_fds[2], text, sizeof text) == 4 && text_equal(text, "last"), "%s",
	      text);
	fixture_close(fixture);
}

/* Starts session 1 as a workspace's command.  The test gets the other ends of its descriptors. */
static void start_command(struct fixture *fixture, int *output_fd, int *extra_fd, int *link_fd)
{
	int output[2], extra[2], link[2];

	MUST(pipe2(output, O_NONBLOCK));
	MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, extra));
	MUST(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, link));
	struct session_request request = { { "{}", 2 }, { -1, output[1], -1 }, extra, link };
	assert_int_equal(sessions_start(&fixture->host, &request, err), 1);
	*output_fd = output[0], *extra_fd = extra[1], *link_fd = link[1];
}

TEST(microvm_lets_no_message_overtake_the_output)
{
	struct fixture *fixture = fixture_open();
	struct flow *flows = fixture->host.at[1].flows;
	AUTO_FD int output_fd = -1, extra_fd = -1, link_fd = -1;
	char text[8] = "";

	start_command(fixture, &output_fd, &extra_fd, &link_fd);
	MUST(guest_sends(fixture, (struct frame){ FRAME_DATA, 1, 1, .size = 3 }, "out"));
	MUST(guest_sends(fixture, (struct frame){ FRAME_DATA, EXTRA_OUTPUT, 1, .size = 4 },
			 "done"));
	flow_pump(&flows[EXTRA_OUTPUT]);
	assert_int_equal(read(extra_fd, text, sizeof text), -1);

	/* Output that comes later does not hold the message back. */
	flow_pump(&flows[1]);
	MUST(guest_sends(fixture, (struct frame){ FRAME_DATA, 1, 1, .size = 4 }, "more"));
	flow_pump(&flows[EXTRA_OUTPUT]);
	assert_int_equal(read(extra_fd, text, sizeof text), 4);
	assert_int_equal(read(output_fd, text, sizeof text), 3);
	fixture_close(fixture);
}

TEST(microvm_carries_output_after_a_command_has_ended)
{
	struct fixture *fixture = fixture_open();
	struct sessions *host = &fixture->host;
	AUTO_FD int output_fd = -1, extra_fd = -1, link_fd = -1;
	char text[8] = "";
	int32_t pid;

	start_command(fixture, &output_fd, &extra_fd, &link_fd);
	MUST(guest_sends(fixture, (struct frame){ FRAME_STARTED, 0, 1, .value = 77 }, zeros));
	CHECK(read(link_fd, &pid, sizeof pid) == sizeof pid && pid == 77, "no pid");
	MUST(guest_sends(fixture, (struct frame){ FRAME_LEFT, 0, 1, .size = 3 }, "\5\0\0"));
	assert_int_equal(sessions_collect(host, 1)->code, 5);

	/* An answer that no order has asked for is dropped. */
	MUST(guest_sends(fixture, (struct frame){ FRAME_ANSWER, .value = 1, .size = 4 }, zeros));
	assert_int_equal(read(link_fd, &pid, sizeof pid), -1);

	MUST(guest_sends(fixture, (struct frame){ FRAME_DATA, 1, 1, .size = 4 }, "late"));
	MUST(guest_sends(fixture, (struct frame){ FRAME_EXIT, 0, 1, .size = 3 }, "\5\0\0"));
	CHECK(!sessions_collect(host, 1) && host->at[1].state != SESSION_FREE, "freed early");
	flow_pump(&host->at[1].flows[1]);
	CHECK(!sessions_collect(host, 1) && host->at[1].state == SESSION_FREE, "not freed");
	assert_int_equal(read(output_fd, text, sizeof text), 4);
	fixture_close(fixture);
}

/* Frames, the bodies that they carry, and the raw structs of the release before them. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/unixsock.h"
#include "protocol/message.h"
#include "protocol/result.h"
#include "protocol/unframed.h"
#include "unit.h"

#define OPEN_PAIR                              \
	AUTO_FD int near_fd = -1, far_fd = -1; \
	AUTO_MESSAGE(message);                 \
	MUST(unixsock_pair(&near_fd, &far_fd, err))

static void send_raw(int fd, struct frame_header header, const char *body)
{
	char packet[sizeof header + 256];

	memcpy(packet, &header, sizeof header);
	MUST(write(fd, packet, (size_t)(stpcpy(packet + sizeof header, body) - packet)));
}

TEST(message_has_the_released_layout)
{
	static const char wanted[] = "SBXP\1\0\31\0\11\1\0\0\2\0\0\0ab";
	char packet[64];

	OPEN_PAIR;
	MUST(message_send_body(CHANNEL(near_fd), MESSAGE_EXITED, 265, "ab", 2, err));
	assert_int_equal(read(far_fd, packet, sizeof packet), sizeof wanted - 1);
	assert_memory_equal(packet, wanted, sizeof wanted - 1);
}

TEST(message_carries_a_body_of_any_size)
{
	static const size_t sizes[] = { 0, 1, FRAME_MAX_BODY, FRAME_MAX_BODY + 1, 3 << 20 };

	OPEN_PAIR;
	ARRAY_EACH(size, sizes) {
		char *sent = arena_alloc(arena, 1, *size + 1);
		struct file_text got;

		for (size_t i = 0; i < *size; i++)
			sent[i] = (char)random_bits();
		MUST(message_send_body(CHANNEL(near_fd), MESSAGE_ANSWER, -7, sent, *size, err));
		MUST(message_expect(CHANNEL(far_fd), MESSAGE_ANSWER, &message, err));
		MUST(message_body(arena, &message, &got, err));
		assert_int_equal(message.value, -7);
		assert_int_equal(got.size, *size);
		assert_memory_equal(got.data, sent, *size + 1);
	}
}

TEST(message_passes_a_descriptor_and_shows_the_end)
{
	OPEN_PAIR;
	MUST(message_send(CHANNEL(near_fd), MESSAGE_DISK, 0, scratch_fd(), err));
	MUST(message_expect(CHANNEL(far_fd), MESSAGE_DISK, &message, err));
	MUST(mknodat(message.fd, "made", S_IFREG | 0600, 0));
	MUST(access(scratch_path("made"), F_OK));

	MUST(message_send(CHANNEL(near_fd), MESSAGE_HOLD, 0, -1, err));
	REFUSED(message_expect(CHANNEL(far_fd), MESSAGE_BEGIN, &message, err), EPROTO, "expected");
	assert_int_equal(message.fd, -1);

	fd_drop(&near_fd);
	MUST(message_receive(CHANNEL(far_fd), &message, err));
	assert_int_equal(message.type, MESSAGE_END);
	REFUSED(message_expect(CHANNEL(far_fd), MESSAGE_READY, &message, err), EPIPE, "has gone");
}

TEST(message_keeps_an_errors_code_kind_and_text)
{
	struct error failure;

	OPEN_PAIR;
	error_set(&failure, ENOENT, "%s", repeat("x", 2000));
	failure.kind = ERROR_CANNOT_EXECUTE;
	message_send_error(CHANNEL(near_fd), &failure);
	assert_int_equal(message_receive(CHANNEL(far_fd), &message, err), -ENOENT);
	assert_int_equal(err->kind, ERROR_CANNOT_EXECUTE);
	assert_string_equal(err->text, failure.text);
}

TEST(message_refuses_a_later_version_and_what_is_no_frame)
{
	const struct {
		struct frame_header header;
		int code;
		const char *words;
	} rows[] = {
		{ { FRAME_MAGIC, 2, MESSAGE_READY, 0, 2 }, EPROTONOSUPPORT, "protocol version 2" },
		{ { "JUNK", 1, MESSAGE_READY, 0, 2 }, EPROTO, "not in this" },
		{ { FRAME_MAGIC, 1, MESSAGE_READY, 0, 3 }, EPROTO, "damaged" },
		{ { FRAME_MAGIC, 1, MESSAGE_READY, 0, 1 << 20 }, EPROTO, "damaged" },
		{ { FRAME_MAGIC, 1, MESSAGE_END, 0, 2 }, EPROTO, "damaged" },
	};

	OPEN_PAIR;
	ARRAY_EACH(row, rows) {
		send_raw(near_fd, row->header, "ab");
		REFUSED(message_receive(CHANNEL(far_fd), &message, err), row->code, row->words);
	}
}

TEST(message_random_packets_are_refused_or_whole)
{
	size_t taken = 0;

	OPEN_PAIR;
	for (int i = 0; i < 3000; i++) {
		size_t size = random_below(4);
		struct frame_header header = { FRAME_MAGIC, 1, MESSAGE_ANSWER, 0, (uint32_t)size };
		struct file_text body;

		((unsigned char *)&header)[random_below(sizeof header)] =
			(unsigned char)random_bits();
		send_raw(near_fd, header, repeat("a", size));
		if (message_receive(CHANNEL(far_fd), &message, err) < 0)
			continue;
		MUST(message_body(arena, &message, &body, err));
		assert_string_equal(body.data, repeat("a", size));
		taken++;
	}
	assert_in_range(taken, 500, 2500);
}

TEST(message_body_may_have_keys_of_a_later_release_but_no_other_cgroup)
{
	const char *later = requote("{'cgroup':'exec-1','timeout_ms':5,'new':[1]}");
	const char *outside = requote("{'cgroup':'../other'}");
	struct exec_announcement exec = { 0 };

	OPEN_PAIR;
	MUST(message_send_body(CHANNEL(near_fd), MESSAGE_EXEC, 0, later, strlen(later), err));
	MUST(message_receive(CHANNEL(far_fd), &message, err));
	MUST(message_object(arena, &message, &exec_announcement_schema, &exec, err));
	assert_int_equal(exec.limits.timeout_ms, 5);

	MUST(message_send_body(CHANNEL(near_fd), MESSAGE_EXEC, 0, outside, strlen(outside), err));
	MUST(message_receive(CHANNEL(far_fd), &message, err));
	REFUSED(message_object(arena, &message, &exec_announcement_schema, &exec, err), EPROTO,
		"name of a cgroup");
}

static const char *shown(const struct result *result)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	result_put(out, result);
	json_close_object(out);
	return json_finish(out, arena);
}

TEST(result_reads_the_same_after_crossing_a_socket)
{
	OPEN_PAIR;
	for (int i = 0; i < 200; i++) {
		struct result got = { 0 }, sent = {
			.verdict = (uint32_t)random_below(VERDICTS),
			.exit_code = (int32_t)random_below(258) - 2,
			.signal = (int32_t)random_below(3),
			.wall_us = random_bits() >> 1,
			.cpu_us = random_below(5000),
			.peak_memory = random_bits() >> 1,
			.limits_hit = (uint32_t)random_below(8),
			.execs_ended = { random_below(2), random_below(2), random_below(2),
					 random_below(2) },
			.container_limit = random_below(2),
		};

		for (size_t n = random_below(150); n; n--) {
			result_count_denial(arena, &sent, 0, (int32_t)random_below(200));
			traffic_add(arena, &sent.traffic,
				    &(struct tally){ (uint32_t)random_below(2) * DECISION_PORT, 6,
						     (uint32_t)random_below(30),
						     ONE_OF("a.test", ""), 1, n, 2 * n });
		}
		MUST(message_send_object(CHANNEL(near_fd), MESSAGE_RESULT, &result_schema, &sent,
					 err));
		MUST(message_receive(CHANNEL(far_fd), &message, err));
		MUST(message_object(arena, &message, &result_schema, &got, err));
		assert_string_equal(shown(&got), shown(&sent));
	}
}

TEST(unframed_peers_get_and_give_their_own_structs)
{
	struct exec_announcement exec = { "exec-1", true, { .timeout_ms = 7, .memory = 9 } };
	uint64_t words[200] = { 0 };

	OPEN_PAIR;
	struct channel old = { near_fd, .unframed = true };
	MUST(unframed_announce_exec(near_fd, &exec, err));
	assert_int_equal(read(far_fd, words, sizeof words), 64);
	assert_true(words[0] == 2 && words[1] == 7 && words[2] == 9);
	assert_string_equal((char *)&words[5], "exec-1");

	MUST(message_send(old, MESSAGE_PROCEED, 0, -1, err));
	assert_int_equal(read(far_fd, words, sizeof words), 1040);
	assert_int_equal(words[0], 11);
	REFUSED(message_send(old, MESSAGE_HOLD, 0, -1, err), EPROTONOSUPPORT, "earlier");

	words[0] = 2;
	words[2] = ENOENT;
	stpcpy((char *)&words[2] + 4, "no such program");
	MUST(write(far_fd, words, 1040));
	REFUSED(message_receive(old, &message, err), ENOENT, "no such program");
	assert_int_equal(err->kind, ERROR_CANNOT_EXECUTE);
}

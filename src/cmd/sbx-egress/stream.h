/* One TCP connection of the workload's, and ours that continues it. */
#pragma once

#include <sys/queue.h>

#include "cmd/sbx-egress/gateway.h"

/* One direction. */
struct pump {
	int pipe_fds[2];
	size_t held;        /* in the pipe */
	uint64_t allowance; /* how many more bytes may be taken */
	uint64_t passed;
	bool ended;
};

enum stream_phase { STREAM_WAITING, STREAM_CONNECTING, STREAM_TUNNELING, STREAM_OPEN };

/* How large its buffers are. */
enum grade { GRADE_SMALL, GRADE_MEDIUM, GRADE_LARGE, GRADES };

struct stream {
	struct gateway *gateway;
	struct route route;
	enum stream_phase phase;
	int inside_fd, outside_fd;
	struct event *inside, *outside, *deadline;
	size_t attempts;
	enum grade grade;
	struct pump up, down;
	struct parse_state parsed;
	size_t unparsed; /* how many bytes the reader last found too few */
	TAILQ_ENTRY(stream) link;
};

/* How a step went. */
enum step { STEP_FAILED = -1, STEP_BLOCKED, STEP_MOVED };

/* pump.c.  Moves up to `portion` bytes, or passes the end on. */
enum step pump_step(struct pump *pump, int from_fd, int to_fd, size_t portion);
void pump_close(struct pump *pump);

/* dial.c.  Takes the outside end towards STREAM_OPEN. */
enum step dial_step(struct stream *s, bool timed_out);
void dial_hang_up(struct stream *s);

/* streams.c */
void stream_on_event(int fd, short what, void *stream);

/* buffers.c */
void buffers_size(const struct stream *s, int fd);
/* Makes room for all of a request's head or a TLS hello. */
void buffers_hold_head(const struct stream *s);
size_t buffers_portion(const struct stream *s);
/* Of an open stream, after it has moved bytes. */
void buffers_review(struct stream *s);
/* Once the workload has ended: what it left queued may move outside, where it outlasts us. */
void buffers_take_rest(const struct stream *s);
void buffers_release(const struct stream *s);

/*
 * The types of message, the layout of a frame, and frames on a byte stream.  message.h sends and
 * receives them as packets.  The glossary in docs/architecture.md explains the processes that are
 * named here.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define FRAME_MAGIC "SBXP"

enum { PROTOCOL_VERSION = 1, FRAME_MAX_BODY = 2048 };

/* The largest body on a byte stream: of MESSAGE_DATA, and of any other type. */
enum { FRAME_MAX_DATA = 1 << 20, FRAME_MAX_JSON = 16 << 20 };

/* "Value" is the header's integer, and "passes" names the descriptor that comes with a message. */
enum message_type {
	/* Never sent: the peer has closed its end.  Value: 1 if it left a message unread. */
	MESSAGE_END = 0,
	/* Value: the errno, plus the error's kind times 65536.  Body: the error's text. */
	MESSAGE_FAILED = 1,
	/* Lets a peer that waits for an answer go on. */
	MESSAGE_PROCEED = 2,
	/* The sender has finished starting: a gateway, or a pool's worker. */
	MESSAGE_READY = 3,

	/* From a process that is being launched to the runtime, in this order. */
	MESSAGE_NEED_IDMAP = 10, /* waits until its user namespace has id maps */
	MESSAGE_INIT_PID = 11,   /* value: the pid of the process that takes over the launch */
	/*
	 * Value: the mount's number.  Waits for the mount to be passed.  If the message passes the
	 * directory of an overlay, the value describes its layers: see launch/stack.c.
	 */
	MESSAGE_NEED_MOUNT = 12,
	MESSAGE_SCRATCH = 13, /* value: an enum scratch_slot; passes that directory */
	MESSAGE_MOUNTED = 14, /* passes a netlink socket, if it has one; waits for the hooks */
	MESSAGE_CONSOLE = 15, /* passes the terminal's master */
	/*
	 * Set-up is done, and the process waits.  Value: its descriptor of the sealed network, or
	 * 0.  Body: that namespace's inode number, as a uint64_t.
	 */
	MESSAGE_CREATED = 16,
	/* Passes a seccomp listener: to the monitor, or to the runtime for the bundle's agent. */
	MESSAGE_LISTENER = 17,
	/* Before MESSAGE_CREATED: passes the namespace that marks an exec, see plan.marked. */
	MESSAGE_MARK = 18,

	/* To a container's monitor. */
	MESSAGE_DISK = 20, /* passes a filesystem with a quota; with value 1, a copy-up watch */
	MESSAGE_EXEC = 21, /* body: a struct exec_announcement */
	MESSAGE_OUTPUT_PIPE = 22, /* value: 0 for stdout or 1 for stderr; passes the pipe to read */
	MESSAGE_OUTPUT_FILE = 23, /* value: the same; passes the file to copy that pipe to */
	MESSAGE_STARTED = 24,     /* the program is about to run, so its clocks start */
	MESSAGE_EXITED = 25,      /* value: the program's wait() status */
	MESSAGE_HOLD = 26,  /* stops a warm sandbox's clocks; waits for its output to be copied */
	MESSAGE_BEGIN = 27, /* body: a struct run_beginning; starts those clocks again */
	MESSAGE_EVENT = 28, /* from the gateway; body: a struct tally */
	/* From the monitor. */
	MESSAGE_RESULT = 29, /* body: a struct result */
	/* To the monitor.  Value: the verdict of the limit at which to kill the exec, or 0. */
	MESSAGE_KILL = 30,
	MESSAGE_MEASURE = 31, /* asks for a result so far: see monitor_measure() */

	/* Between monitors: see monitor/nest.c.  Body: a seccomp_notif; passes its listener. */
	MESSAGE_CALL = 33,

	/* To a gateway, twice: passes a pidfd of a container's init, then its monitor's socket. */
	MESSAGE_JOIN = 35,
	MESSAGE_RULES = 36,      /* to a gateway; body: a struct egress; waits for MESSAGE_READY */
	MESSAGE_UDP_SOCKET = 37, /* to a gateway; passes a socket of the sealed network */
	MESSAGE_SERVING = 38,    /* from a gateway to a monitor; value: 1 at first, and 0 at last */

	/* Within a pool. */
	MESSAGE_SPAWN = 40,   /* value: a language; passes the new worker's end of its socket */
	MESSAGE_REQUEST = 41, /* body: the request's line */
	MESSAGE_ANSWER = 42,  /* value: the verdict; body: the answer's line */
	/*
	 * In place of MESSAGE_ANSWER: passes a pipe that gives the line.  Value: the verdict, plus
	 * VERDICTS times the MiB that the worker holds until the line is read.
	 */
	MESSAGE_LONG_ANSWER = 44,
	MESSAGE_EXPECTED = 45, /* before MESSAGE_REQUEST: passes the file of pool/expected.h */

	/* To a command that runs on demand (launch/repeat.c).  Value: traceless; passes stdin. */
	MESSAGE_RUN = 46,
	MESSAGE_RAN = 47, /* from there to the monitor; value: a traceless run's wait() status */

	/* Between a workspace and its clients: see docs/workspace-protocol.md. */
	MESSAGE_WORKSPACE_CALL = 50,
	MESSAGE_DATA = 51,
	MESSAGE_NOTICE = 52,
	MESSAGE_REPLY = 53,

	/* To and from a broker: see broker.h. */
	MESSAGE_BROKER_RULES = 70, /* body: a struct egress */
	MESSAGE_SECRET = 71,       /* passes a file with a secret's value */
	MESSAGE_TRUST_FILE = 72,   /* value: an enum trust_file; body: that file */
	MESSAGE_CONNECTION = 73,   /* passes a link; on a link, has the destination or a socket */

	/* Between a workspace and sbx-review: see review.h. */
	MESSAGE_REVIEW = 70, /* body: a struct review_request */
	MESSAGE_REMARK = 71, /* value: an enum review_remark; body: a path */
	/* From a workspace's call to its supervisor.  Value: 1 to freeze it, or 0 to end that. */
	MESSAGE_FREEZE = 72,
};

/* The start of every packet, in the host's byte order. */
struct frame_header {
	char magic[4];
	uint16_t version, type;
	int32_t value;
	uint32_t size; /* of the body, which is in the passed memfd if it is above FRAME_MAX_BODY */
};

/* A message that has been received. */
struct message {
	uint32_t type;
	int32_t value;
	int fd; /* the descriptor that was passed, or -1 */
	uint32_t size;
	char body[FRAME_MAX_BODY];
};

/* Returns the header of a frame with a body of `size` bytes. */
struct frame_header frame_header(enum message_type type, int32_t value, size_t size);

/* Fails with EPROTO if `header` is no frame's, and with EPROTONOSUPPORT for a later version. */
int frame_check(const struct frame_header *header, struct error *err);

/* Returns the value of the MESSAGE_FAILED that carries `failure`. */
int32_t frame_failure_value(const struct error *failure);

/* Sets `err` to what a MESSAGE_FAILED with this header and body carries. */
int frame_to_error(const struct frame_header *header, const char *body, struct error *err);

/* The rest is for a byte stream in blocking mode.  The caller must ignore SIGPIPE. */

/* Writes a frame. */
int frame_write(int fd, enum message_type type, int32_t value, const void *body, size_t size,
		struct error *err);

/* Writes `failure` as MESSAGE_FAILED.  The peer may be gone already. */
void frame_write_error(int fd, const struct error *failure);

/* Checks the header as frame_check() does, and the size of its body too. */
int frame_check_for_stream(const struct frame_header *header, struct error *err);

/* Reads exactly `size` bytes.  An earlier end of the stream is ECONNRESET. */
int frame_read_bytes(int fd, void *data, size_t size, struct error *err);

/* Reads and checks a header.  MESSAGE_FAILED is read whole, and returned as the peer's error. */
int frame_read_header(int fd, struct frame_header *header, struct error *err);

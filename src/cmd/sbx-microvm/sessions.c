#include "cmd/sbx-microvm/sessions.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/cleanup.h"

static int accept_hello(struct sessions *all, const struct frame *frame, const void *payload,
			struct error *err)
{
	if (frame->type != FRAME_HELLO)
		return error_set(err, EPROTO, "a frame of type %u came before the greeting",
				 frame->type);
	if (frame->size != strlen(LINK_VERSION) || memcmp(payload, LINK_VERSION, frame->size) != 0)
		return error_set(err, ESTALE,
				 "its init is from another version; run sbx-prepare-microvm again");
	all->got_hello = true;
	return 0;
}

/* The runner raises the reported signal on itself, so a stop signal is not allowed. */
static bool is_valid_exit_signal(int signal)
{
	return signal < NSIG && signal != SIGSTOP && signal != SIGTSTP && signal != SIGTTIN &&
	       signal != SIGTTOU;
}

static int accept_exit(struct sessions *all, const struct frame *frame, const void *payload,
		       struct error *err)
{
	struct session *session = &all->at[frame->session];
	struct frame_exit *exit = &session->exit;

	*exit = (struct frame_exit){ 0 };
	memcpy(exit, payload, frame->size);
	if (!is_valid_exit_signal(exit->signal) || exit->hits & ~(EXIT_HIT_MEMORY | EXIT_HIT_PIDS))
		return error_set(err, EPROTO, "no process ends with signal %u and the flags %#x",
				 exit->signal, exit->hits);
	if (session->state == SESSION_RUNNING) {
		session->marks = flow_mark(&session->flows[STDOUT_FILENO]);
		commands_ended(&all->commands, session->exec, exit);
	}
	session->state = frame->type == FRAME_LEFT ? SESSION_LEFT : SESSION_ENDED;
	for (unsigned i = 0; i < LINK_STREAMS; i++)
		if (session->state == SESSION_ENDED || link_is_input(i))
			flow_end(&session->flows[i]);
	return 0;
}

static int accept_frame(void *context, const struct frame *frame, const void *payload,
			struct error *err)
{
	struct sessions *all = context;
	struct session *session = &all->at[frame->session];

	if (!all->got_hello)
		return accept_hello(all, frame, payload, err);
	if (frame->type == FRAME_ANSWER) {
		commands_answer(&all->commands, frame->value, payload);
		return 0;
	}
	if (session->state != SESSION_RUNNING && session->state != SESSION_LEFT)
		return error_set(err, EPROTO, "session %u is not running", frame->session);
	if (frame->type == FRAME_STARTED && !session->started) {
		session->started = true;
		commands_started(&all->commands, session->exec, (int32_t)frame->value);
		return 0;
	}
	if (frame->type == FRAME_EXIT ||
	    (frame->type == FRAME_LEFT && session->exec && session->state == SESSION_RUNNING))
		return accept_exit(all, frame, payload, err);
	return flow_accept(&session->flows[frame->stream], frame, payload, err);
}

void sessions_open(struct sessions *all, int fd)
{
	*all = (struct sessions){ .link = { fd, accept_frame, all }, .commands.link = &all->link };
	link_send(&all->link, (struct frame){ FRAME_HELLO }, NULL);
}

static struct winsize size_of_terminal(const struct session *session)
{
	struct winsize size = { 0 };

	ioctl(session->flows[STDOUT_FILENO].fd, TIOCGWINSZ, &size);
	return size;
}

/* If stdout and stderr are one file, the guest uses one stream, to keep the output in order. */
static bool is_same_file(int a_fd, int b_fd)
{
	struct stat a, b;

	return fstat(a_fd, &a) == 0 && fstat(b_fd, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

int sessions_start(struct sessions *all, const struct session_request *request, struct error *err)
{
	const int *fds = request->fds;
	uint16_t number = 0;

	while (number < LINK_SESSIONS && all->at[number].state != SESSION_FREE)
		number++;
	if (number == LINK_SESSIONS)
		return error_set(err, EAGAIN, "a VM runs at most %d execs at a time",
				 LINK_SESSIONS - 1);

	/* A terminal is the runner's alone, so it can be made non-blocking. */
	enum flow_kind sink = request->terminal ? FLOW_SINK : FLOW_SHARED_SINK;
	if (request->terminal && fcntl(fds[STDOUT_FILENO], F_SETFL, O_NONBLOCK) < 0)
		return error_sys(err, "use the terminal");
	if (request->link_fd)
		TRY(commands_add(&all->commands, all->started, *request->link_fd, err));

	struct session *session = &all->at[number];
	*session = (struct session){ SESSION_RUNNING, .exec = all->started++ };
	for (unsigned i = 0; i < STANDARD_STREAMS; i++)
		session->flows[i] =
			flow_open(&all->link, number, i, i ? sink : FLOW_SOURCE, fds[i]);
	flow_open_extra(session->flows, false /* in_guest */,
			request->extra_fd ? *request->extra_fd : -1);
	/* A pool fills the file on stdin only just before it first writes to descriptor 3. */
	if (!session->exec)
		session->flows[STDIN_FILENO].gate = &session->flows[EXTRA_INPUT];

	for (size_t at = 0; at < request->spec.size; at += LINK_MAX_PAYLOAD) {
		uint32_t size = (uint32_t)MIN(request->spec.size - at, LINK_MAX_PAYLOAD);
		link_send(&all->link, (struct frame){ FRAME_SPEC, .size = size },
			  request->spec.data + at);
	}

	struct frame_start start = { size_of_terminal(session), session->exec,
				     .merged = is_same_file(fds[STDOUT_FILENO], fds[STDERR_FILENO]),
				     .extra = request->extra_fd, .supervised = request->link_fd };
	link_send(&all->link, (struct frame){ FRAME_START, 0, number, .size = sizeof start },
		  &start);
	return number;
}

void sessions_signal(struct sessions *all, unsigned number, int signal)
{
	if (all->at[number].state == SESSION_RUNNING)
		link_send(&all->link,
			  (struct frame){ FRAME_SIGNAL, 0, (uint16_t)number, (uint32_t)signal },
			  NULL);
}

void sessions_resize(struct sessions *all, unsigned number)
{
	struct winsize size = size_of_terminal(&all->at[number]);

	if (all->at[number].state == SESSION_RUNNING)
		link_send(&all->link,
			  (struct frame){ FRAME_RESIZE, 0, (uint16_t)number, .size = sizeof size },
			  &size);
}

void sessions_abandon(struct sessions *all, unsigned number)
{
	struct session *session = &all->at[number];

	sessions_signal(all, number, SIGKILL);
	for (unsigned i = 0; i < LINK_STREAMS; i++) {
		if (!link_is_input(i) && session->state != SESSION_ENDED)
			link_send(&all->link,
				  (struct frame){ FRAME_REFUSE, (uint8_t)i, (uint16_t)number },
				  NULL);
		flow_close(&session->flows[i]);
	}
}

const struct frame_exit *sessions_collect(struct sessions *all, unsigned number)
{
	struct session *session = &all->at[number];

	if (session->state != SESSION_ENDED && session->state != SESSION_LEFT)
		return NULL;
	if (session->flows[EXTRA_OUTPUT].buffered ||
	    !flow_reached(&session->flows[STDOUT_FILENO], session->marks))
		return NULL;
	if (session->state == SESSION_ENDED && !session->flows[STDOUT_FILENO].buffered &&
	    !session->flows[STDERR_FILENO].buffered)
		session->state = SESSION_FREE;

	bool is_new = !session->collected;
	session->collected = true;
	return is_new ? &session->exit : NULL;
}

void sessions_close(struct sessions *all)
{
	ARRAY_EACH(session, all->at)
		for (unsigned i = 0; session->state != SESSION_FREE && i < LINK_STREAMS; i++)
			flow_close(&session->flows[i]);
	commands_close(&all->commands);
	fd_drop(&all->link.fd);
	link_free(&all->link);
}

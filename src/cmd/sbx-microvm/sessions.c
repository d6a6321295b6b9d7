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

static int accept_exit(struct session *session, const struct frame *frame, const void *payload,
		       struct error *err)
{
	struct frame_exit *exit = &session->exit;

	*exit = (struct frame_exit){ 0 };
	memcpy(exit, payload, frame->size);
	if (!is_valid_exit_signal(exit->signal) || exit->hits & ~(EXIT_HIT_MEMORY | EXIT_HIT_PIDS))
		return error_set(err, EPROTO, "no process ends with signal %u and the flags %#x",
				 exit->signal, exit->hits);
	session->state = SESSION_ENDED;
	ARRAY_EACH(flow, session->flows)
		flow_end(flow);
	return 0;
}

static int accept_frame(void *context, const struct frame *frame, const void *payload,
			struct error *err)
{
	struct sessions *all = context;
	struct session *session = &all->at[frame->session];

	if (!all->got_hello)
		return accept_hello(all, frame, payload, err);
	if (session->state != SESSION_RUNNING)
		return error_set(err, EPROTO, "session %u is not running", frame->session);
	if (frame->type == FRAME_EXIT)
		return accept_exit(session, frame, payload, err);
	return flow_accept(&session->flows[frame->stream], frame, payload, err);
}

void sessions_open(struct sessions *all, int fd)
{
	*all = (struct sessions){ .link = { fd, accept_frame, all } };
	link_send(&all->link, (struct frame){ FRAME_HELLO }, NULL);
}

static void send_size(struct sessions *all, struct frame frame)
{
	struct winsize size = { 0 };

	ioctl(all->at[frame.session].flows[STDOUT_FILENO].fd, TIOCGWINSZ, &size);
	frame.size = sizeof size;
	link_send(&all->link, frame, &size);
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
	all->at[number].state = SESSION_RUNNING;
	for (unsigned i = 0; i < LINK_STREAMS; i++)
		all->at[number].flows[i] =
			flow_open(&all->link, number, i, i ? sink : FLOW_SOURCE, fds[i]);

	for (size_t at = 0; at < request->spec.size; at += LINK_MAX_PAYLOAD) {
		uint32_t size = (uint32_t)MIN(request->spec.size - at, LINK_MAX_PAYLOAD);
		link_send(&all->link, (struct frame){ FRAME_SPEC, .size = size },
			  request->spec.data + at);
	}
	send_size(all, (struct frame){ FRAME_START, 0, number,
				       is_same_file(fds[STDOUT_FILENO], fds[STDERR_FILENO]) });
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
	if (all->at[number].state == SESSION_RUNNING)
		send_size(all, (struct frame){ FRAME_RESIZE, 0, (uint16_t)number });
}

void sessions_abandon(struct sessions *all, unsigned number)
{
	struct session *session = &all->at[number];

	sessions_signal(all, number, SIGKILL);
	for (int i = 0; i < LINK_STREAMS; i++) {
		/* Only stdout and stderr come from the guest, and so can be refused. */
		if (i && session->state == SESSION_RUNNING)
			link_send(&all->link,
				  (struct frame){ FRAME_REFUSE, (uint8_t)i, (uint16_t)number },
				  NULL);
		flow_close(&session->flows[i]);
	}
}

const struct frame_exit *sessions_collect(struct sessions *all, unsigned number)
{
	struct session *session = &all->at[number];

	if (session->state != SESSION_ENDED)
		return NULL;
	ARRAY_EACH(flow, session->flows)
		if (flow->fd >= 0)
			return NULL;
	session->state = SESSION_FREE;
	return &session->exit;
}

void sessions_close(struct sessions *all)
{
	ARRAY_EACH(session, all->at)
		for (unsigned i = 0; session->state != SESSION_FREE && i < LINK_STREAMS; i++)
			flow_close(&session->flows[i]);
	fd_drop(&all->link.fd);
	link_free(&all->link);
}

/*
 * The keeper of a command: the child of the supervisor that has served its `exec`.  It enforces the
 * command's timeout and output limit, keeps its output, and serves the later calls about it.  It
 * stays while anything that the command started can write output, and in the background after that.
 */
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "workspace/listing.h"
#include "workspace/registry.h"
#include "workspace/viewer.h"
#include "json/document.h"

#define REGISTRY "processes"

enum {
	MAX_REMEMBERED = 32,   /* background commands that have ended */
	MAX_SHOWN_BYTES = 4096 /* of the arguments, the variables and the tag, each, in a list */
};

struct keeper {
	struct workspace *w;
	struct running_command command;
	struct listing listing;
	const char *name; /* in the registry */
	int registry_fd, listen_fd;
	struct viewers viewers;
	struct viewer *starter; /* the call that has started the command, until that is over */
	bool background, forgotten;
	int64_t deadline_ms;
	bool killed;       /* at a limit */
	bool output_ended; /* all that came before the program's exit has been read */

	/* Once the program has ended: its result, or else why there is none. */
	struct result result;
	struct error failure;
};

/* Returns a copy of the list that is cut off after MAX_SHOWN_BYTES. */
static string_list shortened(struct arena *arena, const string_list *list)
{
	string_list copy = { 0 };
	int left = MAX_SHOWN_BYTES;

	for (size_t i = 0; i < list->count && left > 0; i++) {
		*LIST_PUSH(arena, &copy) = arena_printf(arena, "%.*s", left, list->items[i]);
		left -= (int)strlen(copy.items[i]) + 1;
	}
	return copy;
}

static int describe(const struct keeper *k, struct error *err)
{
	return registry_describe(k->registry_fd, k->name, &listing_schema, &k->listing, err);
}

static void send_started(const struct keeper *k, struct viewer *viewer)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	schema_encode(out, NULL, &started_notice_schema,
		      &(struct started_notice){ "started", k->listing.process, k->listing.pid,
						k->command.has_terminal });
	viewer_send(viewer, MESSAGE_NOTICE, out);
}

/* Replies to a viewer that has had its output.  `ended` is whether that was all of it. */
static void send_result(const struct keeper *k, struct viewer *viewer, bool ended)
{
	if (ended && k->failure.code) {
		viewer_finish(viewer, -k->failure.code, &k->failure);
		return;
	}

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	if (ended)
		result_put(out, &k->result);
	else
		json_put_bool(out, "running", true);
	if (viewer != k->starter) {
		json_put_unsigned(out, "stdout_bytes", viewer->offsets[0]);
		json_put_unsigned(out, "stderr_bytes", viewer->offsets[1]);
	}
	json_close_object(out);
	viewer_send(viewer, MESSAGE_REPLY, out);
}

static void attach(struct keeper *k, struct viewer *viewer)
{
	const struct call_args *args = &viewer->call.args;

	viewer->follows = (args->follow || !k->listing.running) && !k->output_ended;
	viewer->takes_input = args->follow;
	viewer->saw_end = k->output_ended;
	for (int i = 0; i < 2; i++) {
		uint64_t total = k->command.streams[i].total;

		viewer->offsets[i] = MIN((uint64_t)args->output_from[i], total); /* -1 is `total` */
		viewer->ends[i] = viewer->follows ? NO_OFFSET : total;
	}
	send_started(k, viewer);
}

static int send_signal(const struct keeper *k, const struct call *call, struct error *err)
{
	if (call->args.all) {
		int result = exec_signal(&k->command.exec, (int)call->args.signal, err);

		/* The monitor removes the cgroup once it is empty, and then no process is left. */
		return result == -ENOENT || result == -ENODEV ? 0 : result;
	}
	if (!k->listing.running)
		return error_set(err, ESRCH, "the process %s has ended", k->name);
	if (exec_signal_group(&k->command.exec, (int)call->args.signal, err) < 0)
		return error_wrap(err, "the process %s", k->name);
	return 0;
}

static int resize(const struct keeper *k, const struct call *call, struct error *err)
{
	const struct terminal_size *size = call->args.terminal;

	if (!size)
		return call_require(call, false, "terminal", err);
	if (!k->command.has_terminal)
		return error_set(err, ENOTTY, "the process %s has no terminal", k->name);
	if (ioctl(k->command.input_fd, TIOCSWINSZ,
		  &(struct winsize){ (uint16_t)size->rows, (uint16_t)size->columns }) < 0)
		return error_sys(err, "resize the terminal");
	return 0;
}

static int on_call(void *keeper, void *item, short revents, struct error *err)
{
	struct keeper *k = keeper;
	struct viewer *viewer = viewer_accept(&k->viewers, k->listen_fd, &k->command);
	const char *op = viewer ? viewer->call.args.op : NULL;

	(void)item, (void)revents;
	if (text_equal(op, "attach")) {
		attach(k, viewer);
	} else if (text_equal(op, "input")) {
		viewer->takes_input = true;
		if (k->command.input_fd < 0)
			viewer_finish(viewer,
				      error_set(err, EPIPE, "the process's stdin is closed"), err);
	} else if (text_equal(op, "signal")) {
		viewer_finish(viewer, send_signal(k, &viewer->call, err), err);
	} else if (text_equal(op, "resize")) {
		viewer_finish(viewer, resize(k, &viewer->call, err), err);
	} else if (text_equal(op, "forget")) {
		k->forgotten = true;
		viewer_finish(viewer, 0, err);
	}
	return 0;
}

static int on_exit_of_program(void *keeper, void *item, short revents, struct error *err)
{
	struct keeper *k = keeper;

	(void)item, (void)revents;
	if (running_reap(&k->command, &k->result, err) < 0)
		k->failure = *err;
	k->deadline_ms = 0;
	k->listing.running = false;
	k->listing.exit_code = (struct opt_i64){ !k->failure.code, k->result.exit_code };
	describe(k, err);
	return 0;
}

static void enforce_limits(struct keeper *k)
{
	bool late = k->deadline_ms && clock_now_ms() >= k->deadline_ms;

	if (!k->listing.running || k->killed || (!late && !k->command.overflowed))
		return;
	exec_kill(&k->command.exec, k->command.overflowed ? VERDICT_OUTPUT_LIMIT : VERDICT_TIMEOUT);
	k->killed = true;
	k->deadline_ms = 0;
}

/* Acts on the end of a viewer's input, once the command has been given all of it. */
static void end_input(struct keeper *k, struct viewer *viewer)
{
	const struct call_args *args = &viewer->call.args;
	bool is_input_call = text_equal(args->op, "input");

	if (!viewer->input_complete)
		return;
	viewer->input_complete = false;
	if (!is_input_call || args->close)
		running_end_input(&k->command);
	if (is_input_call && !viewer->answered)
		viewer_finish(viewer, 0, NULL);
}

static void serve_viewer(struct keeper *k, struct viewer *viewer)
{
	end_input(k, viewer);
	if (viewer->follows && k->output_ended) {
		for (int i = 0; i < 2; i++)
			viewer->ends[i] = k->command.streams[i].total;
		viewer->follows = false;
		viewer->saw_end = true;
	}
	if (viewer_advance(viewer) && !viewer->answered &&
	    !text_equal(viewer->call.args.op, "input")) {
		send_result(k, viewer, viewer->saw_end);
		viewer_advance(viewer);
	}
}

static void serve_viewers(struct keeper *k)
{
	for (struct viewer *viewer = TAILQ_FIRST(&k->viewers), *next; viewer; viewer = next) {
		next = TAILQ_NEXT(viewer, link);
		serve_viewer(k, viewer);
		if (!viewer_is_done(viewer))
			continue;
		if (viewer == k->starter && k->listing.running && !k->background)
			exec_kill(&k->command.exec, 0 /* not for a limit */);
		if (viewer == k->starter)
			k->starter = NULL;
		viewer_remove(&k->viewers, viewer);
	}
	for (int i = 0; i < 2; i++)
		k->command.streams[i].needed =
			k->starter && !k->starter->answered ? k->starter->offsets[i] : NO_OFFSET;
}

/* Has the keepers of the oldest commands that are only remembered end, if there are too many. */
static void forget_oldest(const struct keeper *k)
{
	AUTO_ARENA struct arena arena = { 0 };
	string_list texts = { 0 };
	struct error ignored;
	int remembered = 0;

	registry_list(&arena, k->registry_fd, &texts, &ignored);
	for (size_t i = texts.count; i-- > 0;) {
		struct file_text text = { (char *)texts.items[i], strlen(texts.items[i]) };
		struct listing other = { 0 };
		static const char call[] = "{\"op\":\"forget\"}";

		document_decode(&arena, REGISTRY, &text, &listing_schema, &other, &ignored);
		if (!other.finished || ++remembered <= MAX_REMEMBERED)
			continue;
		AUTO_FD int fd = registry_connect(
			k->registry_fd, arena_printf(&arena, "%" PRIu64, other.process), &ignored);
		frame_write(fd, MESSAGE_WORKSPACE_CALL, 0, call, strlen(call), &ignored);
	}
}

/* Moves the command's output on, and returns whether the keeper is still needed. */
static bool advance(struct keeper *k)
{
	struct running_command *command = &k->command;

	enforce_limits(k);
	serve_viewers(k);
	if (!k->listing.running && !k->output_ended) {
		k->output_ended = k->starter && !k->starter->answered ?
					  viewer_pass_to_marks(k->starter) :
					  running_read_to_marks(command);
		serve_viewers(k);
		if (k->output_ended && !command->overflowed)
			running_limit_output(k->w, NULL, command);
	}

	bool finished = k->output_ended && command->streams[0].fd < 0 && command->streams[1].fd < 0;
	if (finished && k->background && !k->listing.finished) {
		k->listing.finished = true;
		describe(k, &(struct error){ 0 });
		forget_oldest(k);
	}
	return !finished || !TAILQ_EMPTY(&k->viewers) || (k->background && !k->forgotten);
}

static void keep(struct keeper *k)
{
	struct poll_set polls = { k->w->rt->arena };
	struct viewer *viewer;

	while (advance(k)) {
		running_poll_output(&k->command, &polls);
		poll_set_add(&polls, (struct pollfd){ k->command.exec.pidfd, POLLIN },
			     on_exit_of_program, NULL);
		TAILQ_FOREACH(viewer, &k->viewers, link)
			viewer_poll(viewer, &polls);
		poll_set_add(&polls, (struct pollfd){ k->listen_fd, POLLIN }, on_call, NULL);
		if (poll_set_run(&polls, k->deadline_ms, k, &(struct error){ 0 }) < 0)
			return; /* the monitor then kills the command */
	}
}

static int start(struct keeper *k, const struct call_args *args, struct error *err)
{
	struct arena *arena = k->w->rt->arena;
	char *started = arena_alloc(arena, 1, CLOCK_STAMP_SIZE);

	TRY(k->listen_fd = registry_add(k->registry_fd, k->name, err));
	TRY(running_start(k->w, args, NULL /* extra_fd */, &k->command, err));
	running_limit_output(k->w, args, &k->command);
	k->deadline_ms = running_deadline(k->w, args);
	clock_stamp(started);
	k->listing = (struct listing){
		.process = k->w->serial,
		.pid = k->command.exec.inner_pid,
		.args = shortened(arena, &args->args),
		.env = shortened(arena, &args->env),
		.workdir = arena_strdup(arena, args->workdir),
		.tag = args->tag ? arena_printf(arena, "%.*s", MAX_SHOWN_BYTES, args->tag) : NULL,
		.started = started,
		.running = true,
	};
	return describe(k, err);
}

int keeper_exec(struct call *call, struct error *err)
{
	struct workspace *w = call->workspace;
	struct keeper k = { w, .name = arena_printf(w->rt->arena, "%" PRIu64, w->serial),
			    .background = call->args.background };

	TRY(call_require(call, call->args.args.count, "args", err));
	TRY(k.registry_fd = registry_open(w->dir_fd, REGISTRY, err));
	TAILQ_INIT(&k.viewers);

	int result = start(&k, &call->args, err);
	if (result == 0) {
		k.starter = viewer_add(&k.viewers, call, &k.command);
		k.starter->ends[0] = k.starter->ends[1] = NO_OFFSET;
		k.starter->follows = k.starter->takes_input = true;
		send_started(&k, k.starter);
		keep(&k);
	}
	registry_remove(k.registry_fd, k.name);
	return result;
}

int keeper_list(struct call *call, struct error *err)
{
	return registry_reply(call, REGISTRY, err);
}

int keeper_forward(struct call *call, struct error *err)
{
	const char *name = arena_printf(&call->arena, "%" PRIu64, call->args.process);

	TRY(call_require(call, call->args.process, "process", err));
	AUTO_FD int registry_fd = registry_open(call->workspace->dir_fd, REGISTRY, err);
	TRY(registry_fd);
	int link_fd = registry_connect(registry_fd, name, err);
	if (link_fd == -ESRCH)
		return error_set(err, ESRCH, "the workspace has no process %s; see `workspace ps`",
				 name);
	TRY(link_fd);
	return registry_hand_over(call, link_fd, err);
}

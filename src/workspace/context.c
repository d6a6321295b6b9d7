/*
 * The keeper of a context, which is an interpreter that keeps its state from one cell to the next.
 * The keeper queues the cells, enforces their limits, and replaces an interpreter that has died.
 */
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "state/workspaces.h"
#include "workspace/channel.h"
#include "workspace/interpreter.h"
#include "workspace/registry.h"
#include "workspace/viewer.h"

#define REGISTRY "contexts"

enum {
	/* An interrupt is sent this many times, this far apart.  Then the interpreter is killed. */
	INTERRUPTS = 4,
	INTERRUPT_MS = 500,
	/* Added to the timeout of a cell that has to start its interpreter. */
	START_MS = 30000,
	MAX_SHOWN_BYTES = 64 << 20, /* of all that a cell displays */
};

/* A context as the call `contexts` shows it. */
struct context_listing {
	const char *context, *language, *workdir;
};

/* clang-format off */
static const struct schema context_schema = SCHEMA(context_listing, NULL,
	FIELD_VALUE(context_listing, context, "context"),
	FIELD_VALUE(context_listing, language, "language"),
	FIELD_VALUE(context_listing, workdir, "workdir"));
/* clang-format on */

/* The cell that has its turn. */
struct cell {
	struct viewer *viewer; /* NULL if no cell is running */
	int64_t started_us, deadline_ms;
	enum verdict limit; /* that it has been interrupted at, or 0 */
	int interrupts;     /* sent so far */
	size_t shown_bytes;
};

struct context {
	struct workspace *w;
	struct call_args settings; /* how to start the interpreter */
	struct context_listing listing;
	int registry_fd, listen_fd;
	struct viewers viewers;
	bool closed;

	struct running_command command;
	struct cell_channel channel;
	bool alive; /* the interpreter has been started and not reaped */
	bool ready; /* it has said so */
	bool died;  /* it has been reaped during a cell, with `result` */
	struct result result;
	bool marked;         /* the output is marked for the next line, or for the death */
	uint64_t offsets[2]; /* where the next cell's output starts */
	uint64_t count;      /* of the cells that the interpreter has been sent */
	bool state_lost;     /* and no result has said so yet */
	struct cell cell;
};

static void end_interpreter(struct context *c)
{
	if (c->alive) {
		exec_kill(&c->command.exec, 0 /* not for a limit */);
		running_reap(&c->command, &c->result, &(struct error){ 0 });
	}
	running_close(&c->command);
	channel_close(&c->channel);
	c->alive = c->ready = c->died = c->marked = false;
	c->offsets[0] = c->offsets[1] = c->count = 0;
}

static int start_interpreter(struct context *c, struct error *err)
{
	int ends[2];

	end_interpreter(c);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_sys(err, "make a socket pair");
	c->channel.fd = ends[0];
	AUTO_FD int far_fd = ends[1];
	TRY(running_start(c->w, &c->settings, &far_fd, &c->command, err));
	c->alive = true;
	return 0;
}

static int begin_cell(struct context *c, struct viewer *viewer, struct error *err)
{
	const struct call_args *args = &viewer->call.args;

	if (!c->alive)
		TRY(start_interpreter(c, err));
	c->cell = (struct cell){ viewer, clock_now_us(), running_deadline(c->w, args) };
	if (!c->ready && c->cell.deadline_ms)
		c->cell.deadline_ms += START_MS;
	for (int i = 0; i < 2; i++) {
		viewer->offsets[i] = c->offsets[i];
		viewer->ends[i] = NO_OFFSET;
	}
	running_limit_output(c->w, args, &c->command);
	channel_send_cell(&c->channel, &args->env, args->code ?: "");

	struct json_writer *out = json_begin(JSON_COMPACT);
	schema_encode(out, NULL, &cell_event_schema,
		      &(struct cell_event){ "started", .count = ++c->count });
	viewer_send(viewer, MESSAGE_NOTICE, out);
	return 0;
}

/*
 * Replies to the running cell.  `result` is as the monitor sees it, which knows nothing of cells.
 */
static void end_cell(struct context *c, struct result *result)
{
	struct cell *cell = &c->cell;
	struct json_writer *out = json_begin(JSON_COMPACT);

	cell->limit = c->command.overflowed ? VERDICT_OUTPUT_LIMIT : cell->limit;
	if (cell->limit) {
		result->verdict = cell->limit;
		result->exit_code =
			cell->limit == VERDICT_TIMEOUT ? RESULT_TIMED_OUT : 128 + SIGKILL;
	}
	result->wall_us = (uint64_t)(clock_now_us() - cell->started_us);
	json_open_object(out, NULL);
	result_put(out, result);
	json_put_bool(out, "state_lost", c->state_lost);
	json_close_object(out);
	viewer_send(cell->viewer, MESSAGE_REPLY, out);

	c->state_lost = false;
	for (int i = 0; i < 2; i++)
		c->offsets[i] = cell->viewer->offsets[i];
	running_limit_output(c->w, NULL, &c->command);
	*cell = (struct cell){ 0 };
}

/*
 * Writes the notice anew, with every member that clients count on, whatever the interpreter sent.
 */
static void send_event(struct viewer *viewer, const struct cell_event *event)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	json_put_string(out, "event", event->event);
	if (text_equal(event->event, "exception")) {
		json_put_string(out, "name", event->name ?: "");
		json_put_string(out, "value", event->value ?: "");
		json_put_string(out, "traceback", event->traceback ?: "");
	} else {
		json_open_object(out, "data");
		LIST_EACH(form, event->data)
			json_put_string(out, form->key, form->value);
		json_close_object(out);
	}
	json_close_object(out);
	viewer_send(viewer, MESSAGE_NOTICE, out);
}

static int handle_event(struct context *c, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct cell_event event = { 0 };
	struct cell *cell = &c->cell;
	size_t size = c->channel.scanned;

	TRY(channel_take_event(&c->channel, &arena, &event, err));
	if (text_equal(event.event, "ready") && !c->ready) {
		c->ready = true;
		if (cell->viewer && !cell->interrupts)
			cell->deadline_ms = running_deadline(c->w, &cell->viewer->call.args);
	} else if (text_equal(event.event, "done") && cell->viewer && c->alive) {
		struct result result;

		TRY(exec_measure(&c->command.exec, &arena, W_EXITCODE(event.exit_code, 0), &result,
				 err));
		end_cell(c, &result);
	} else if (text_has_word("display result exception", event.event) && cell->viewer) {
		cell->shown_bytes += size;
		c->command.overflowed |= cell->shown_bytes > MAX_SHOWN_BYTES;
		if (cell->shown_bytes <= MAX_SHOWN_BYTES)
			send_event(cell->viewer, &event);
	}
	return 0;
}

/* Returns whether the running cell's client has been sent all output from before now. */
static bool pass_output_so_far(struct context *c)
{
	struct viewer *viewer = c->cell.viewer;
	struct backlog *streams = c->command.streams;

	if (!viewer)
		return true;
	if (!c->marked)
		running_mark_output(&c->command);
	c->marked = true;
	if (!viewer_pass_to_marks(viewer))
		return false;
	streams[0].mark = streams[1].mark = NO_OFFSET;
	c->marked = false;
	return true;
}

static void interrupt_if_due(struct context *c)
{
	struct cell *cell = &c->cell;
	bool late = cell->deadline_ms && clock_now_ms() >= cell->deadline_ms;

	if (!c->alive || !cell->viewer ||
	    !(late || (!cell->interrupts && (cell->viewer->gone || c->command.overflowed))))
		return;
	if (!cell->interrupts && late)
		cell->limit = VERDICT_TIMEOUT;
	cell->deadline_ms = clock_now_ms() + INTERRUPT_MS;
	if (cell->interrupts++ < INTERRUPTS)
		exec_signal_group(&c->command.exec, SIGINT, &(struct error){ 0 });
	else
		exec_kill(&c->command.exec, 0 /* not for a limit */);
}

static int on_death(void *context, void *item, short revents, struct error *err)
{
	struct context *c = context;

	(void)item, (void)revents;
	running_reap(&c->command, &c->result, err);
	exec_kill(&c->command.exec, 0 /* not for a limit */);
	c->alive = false;
	c->died = c->marked = true;
	c->state_lost = true;
	c->cell.deadline_ms = 0;
	return 0;
}

/* Moves the running cell on as far as its interpreter and its client allow. */
static void advance_cell(struct context *c)
{
	struct error ignored;

	interrupt_if_due(c);
	while (!c->died && channel_has_line(&c->channel) && pass_output_so_far(c))
		if (handle_event(c, &ignored) < 0)
			channel_close(&c->channel);
	/*
	 * An interpreter that cannot be talked to is of no use.  One that is exiting gets a moment.
	 */
	if (c->alive && c->channel.fd < 0 && c->cell.viewer && !c->cell.interrupts) {
		c->cell.interrupts = INTERRUPTS;
		c->cell.deadline_ms = clock_now_ms() + INTERRUPT_MS;
	}
	if (c->died && pass_output_so_far(c)) {
		if (c->cell.viewer)
			end_cell(c, &c->result);
		end_interpreter(c);
	}
}

/*
 * Ends the interpreter on request.  The cell that is running fails, and with `all` the others too.
 */
static void abandon_cells(struct context *c, bool all, const char *why)
{
	struct viewer *viewer;
	struct error err;

	TAILQ_FOREACH(viewer, &c->viewers, link)
		if (!viewer->answered && (all || viewer == c->cell.viewer))
			viewer_finish(viewer, error_set(&err, ECANCELED, "the context was %s", why),
				      &err);
	c->cell = (struct cell){ 0 };
	c->state_lost = false;
	end_interpreter(c);
}

static int on_call(void *context, void *item, short revents, struct error *err)
{
	struct context *c = context;
	struct viewer *viewer = viewer_accept(&c->viewers, c->listen_fd, &c->command);

	(void)item, (void)revents;
	if (!viewer || text_equal(viewer->call.args.op, "cell"))
		return 0;
	viewer_finish(viewer, 0, err);
	c->closed = text_equal(viewer->call.args.op, "close_context");
	abandon_cells(c, c->closed, c->closed ? "closed" : "restarted");
	if (c->closed) {
		registry_remove(c->registry_fd, c->listing.context);
		fd_drop(&c->listen_fd);
	}
	return 0;
}

/* Returns whether the keeper is still needed. */
static bool advance(struct context *c)
{
	struct error err;

	advance_cell(c);
	for (struct viewer *viewer = TAILQ_FIRST(&c->viewers), *next; viewer; viewer = next) {
		next = TAILQ_NEXT(viewer, link);
		if (!c->cell.viewer && !viewer->answered && !viewer->gone &&
		    begin_cell(c, viewer, &err) < 0)
			viewer_finish(viewer, -err.code, &err);
		viewer_advance(viewer);
		if (viewer != c->cell.viewer && viewer_is_done(viewer))
			viewer_remove(&c->viewers, viewer);
	}
	interrupt_if_due(c);
	for (int i = 0; i < 2; i++)
		c->command.streams[i].needed =
			c->cell.viewer ? c->cell.viewer->offsets[i] : NO_OFFSET;
	return !c->closed || !TAILQ_EMPTY(&c->viewers);
}

static void keep(struct context *c)
{
	struct poll_set polls = { c->w->rt->arena };
	struct viewer *viewer;

	while (advance(c)) {
		running_poll_output(&c->command, &polls);
		channel_poll(&c->channel, &polls);
		poll_set_add(&polls, (struct pollfd){ c->command.exec.pidfd, POLLIN }, on_death,
			     NULL);
		TAILQ_FOREACH(viewer, &c->viewers, link)
			viewer_poll(viewer, &polls);
		poll_set_add(&polls, (struct pollfd){ c->listen_fd, POLLIN }, on_call, NULL);
		/* A line that waited for room to send it has no event of its own. */
		bool line_waits = channel_has_line(&c->channel) &&
				  !(c->cell.viewer && c->cell.viewer->queued);
		if (poll_set_run(&polls, line_waits ? clock_now_ms() : c->cell.deadline_ms, c,
				 &(struct error){ 0 }) < 0)
			return;
	}
}

/* Starts a new context's interpreter, and registers the context.  The caller holds the lock. */
static int open_context(struct context *c, const struct call_args *args, struct error *err)
{
	struct arena *arena = c->w->rt->arena;
	bool is_cell = text_equal(args->op, "cell");

	c->listing.language = arena_strdup(arena, args->language ?: "python");
	c->listing.workdir = arena_strdup(arena, args->workdir ?: c->w->description.workdir);
	c->settings.workdir = c->listing.workdir;
	c->settings.user = arena_strdup(arena, args->user);
	c->settings.cpu_time_ms = args->cpu_time_ms;
	for (size_t i = 0; !is_cell && i < args->env.count; i++)
		*LIST_PUSH(arena, &c->settings.env) = arena_strdup(arena, args->env.items[i]);
	TRY(interpreter_command(arena, c->listing.language, &c->settings.args, err));
	TRY(start_interpreter(c, err));
	TRY(registry_describe(c->registry_fd, c->listing.context, &context_schema, &c->listing,
			      err));
	return c->listen_fd = registry_add(c->registry_fd, c->listing.context, err);
}

static int check_arguments(const struct call *call, const char *name, struct error *err)
{
	const struct call_args *args = &call->args;
	string_list unused = { 0 };

	TRY(call_require(call, args->context || text_equal(args->op, "cell"), "context", err));
	if (args->language)
		TRY(interpreter_command(call->workspace->rt->arena, args->language, &unused, err));
	LIST_EACH(variable, args->env)
		if (oci_check_variable(variable))
			return error_set(err, EINVAL, "the variable \"%.64s\": expected NAME=value",
					 *variable);
	return workspaces_check_name("context", name, err);
}

int context_serve(struct call *call, struct error *err)
{
	const struct call_args *args = &call->args;
	struct workspace *w = call->workspace;
	const char *name = arena_strdup(w->rt->arena, args->context ?: args->language ?: "python");
	bool opens = text_equal(args->op, "open_context");
	struct context c = { w, .listing.context = name, .command = RUNNING_INIT,
			     .channel.fd = -1 };

	TRY(check_arguments(call, name, err));
	TRY(c.registry_fd = registry_open(w->dir_fd, REGISTRY, err));
	int link_fd = registry_connect(c.registry_fd, name, err);
	bool may_open = opens || (text_equal(args->op, "cell") && !args->context);
	if (link_fd == -ESRCH && may_open) {
		/* Look again under the lock, so that two first cells get one interpreter. */
		flock(c.registry_fd, LOCK_EX);
		link_fd = registry_connect(c.registry_fd, name, err);
		int opened = link_fd == -ESRCH ? open_context(&c, args, err) : 0;
		flock(c.registry_fd, LOCK_UN);
		TRY(opened);
	}
	if (link_fd >= 0 && opens)
		return error_set(err, EEXIST, "the context \"%s\" already exists", name);
	if (link_fd != -ESRCH)
		return link_fd < 0 ? link_fd : registry_hand_over(call, link_fd, err);
	if (!may_open)
		return error_set(err, ESRCH, "the workspace has no context \"%s\"", name);

	TAILQ_INIT(&c.viewers);
	struct viewer *first = viewer_add(&c.viewers, call, &c.command);
	if (opens)
		viewer_finish(first, 0, err);
	keep(&c);
	return 0;
}

int context_list(struct call *call, struct error *err)
{
	return registry_reply(call, REGISTRY, err);
}

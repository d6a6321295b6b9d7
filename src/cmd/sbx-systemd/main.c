/*
 * sbx-systemd: the runtime's calls to systemd, for cgroup/scope.c.
 *
 *     start UNIT SLICE CGROUP [FILE=VALUE...]  starts a delegated scope and its holder
 *     update UNIT [FILE=VALUE...]              changes a scope's limits
 *     adopt UNIT                               moves the caller into a new scope
 *
 * For `start`, a FILE=VALUE may also be an annotation: see cgroup/unit_property.h.
 *
 * The holder is a sleeping process that keeps systemd from removing the scope when it is empty.
 * This program uses the user's bus if DBUS_SESSION_BUS_ADDRESS is set, and else the system bus.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/sbx-systemd/properties.h"
#include "kernel/fds.h"

#define MANAGER \
	"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"

/* A little less than the runtime waits for this program. */
enum { CALL_TIMEOUT_US = 55 * 1000 * 1000 };

/* One method call to systemd. */
struct request {
	struct arena *arena;
	const char *unit;
	sd_bus *bus;
	sd_bus_message *call, *reply;
	const char *job;    /* the object path of the systemd job that the call queued */
	const char *result; /* NULL until that job has finished */
};

/* Turns the negative errno of an sd-bus function into an error about `action`. */
static int check_result(int result, const char *action, struct error *err)
{
	errno = -result;
	return result < 0 ? error_sys(err, "%s", action) : 0;
}

static int begin_call(struct request *r, const char *method, struct error *err)
{
	TRY(check_result(getenv("DBUS_SESSION_BUS_ADDRESS") ? sd_bus_open_user(&r->bus) :
							      sd_bus_open_system(&r->bus),
			 "connect to D-Bus", err));
	return check_result(sd_bus_message_new_method_call(r->bus, &r->call, MANAGER, method),
			    "make a call", err);
}

/* Appends the "FILE=VALUE" settings to the call's open property array, and closes the array. */
static int add_settings(const struct request *r, char **settings, struct error *err)
{
	for (; *settings; settings++)
		TRY(check_result(properties_append(r->arena, r->call, *settings), *settings, err));
	return check_result(sd_bus_message_close_container(r->call), "make a call", err);
}

static int send_call(struct request *r, struct error *err)
{
	__attribute__((cleanup(sd_bus_error_free))) sd_bus_error bus_error = SD_BUS_ERROR_NULL;
	int result = sd_bus_call(r->bus, r->call, CALL_TIMEOUT_US, &bus_error, &r->reply);

	return result < 0 ? error_set(err, -result, "systemd says: %s", bus_error.message) : 0;
}

static int on_job_removed(sd_bus_message *signal, void *context, sd_bus_error *bus_error)
{
	struct request *r = context;
	const char *job, *result;

	(void)bus_error;
	if (sd_bus_message_read(signal, "uoss", NULL, &job, NULL, &result) > 0 &&
	    text_equal(job, r->job))
		r->result = arena_printf(r->arena, "%s", result);
	return 0;
}

static int wait_for_job(struct request *r, struct error *err)
{
	TRY(check_result(sd_bus_message_read(r->reply, "o", &r->job), "read the reply", err));
	while (!r->result) {
		int busy = sd_bus_process(r->bus, NULL);
		TRY(check_result(busy ?: sd_bus_wait(r->bus, UINT64_MAX), "wait for systemd", err));
	}
	if (text_equal(r->result, "done"))
		return 0;
	return error_set(err, EIO, "systemd's job ended as \"%s\"; see its journal", r->result);
}

/*
 * Subscribes to job results, and starts the arguments of StartTransientUnit.  With a `slice`, the
 * scope is a container's and is delegated.  Leaves the property array open.
 */
static int describe_scope(const struct request *r, pid_t pid, const char *slice)
{
	TRY(sd_bus_match_signal_async(r->bus, NULL, MANAGER, "JobRemoved", on_job_removed, NULL,
				      (void *)r));
	TRY(sd_bus_message_append(r->call, "ss", r->unit, "fail"));
	TRY(sd_bus_message_open_container(r->call, 'a', "(sv)"));
	TRY(sd_bus_message_append(r->call, "(sv)", "PIDs", "au", 1, pid));
	TRY(sd_bus_message_append(r->call, "(sv)", "CollectMode", "s", "inactive-or-failed"));
	if (!slice)
		return 0;
	TRY(sd_bus_message_append(r->call, "(sv)", "Description", "s", "sbx-runtime container"));
	TRY(sd_bus_message_append(r->call, "(sv)", "Slice", "s", slice));
	return sd_bus_message_append(r->call, "(sv)", "Delegate", "b", 1);
}

static int start_scope(struct request *r, pid_t pid, const char *slice, char **settings,
		       struct error *err)
{
	TRY(begin_call(r, "StartTransientUnit", err));
	TRY(check_result(describe_scope(r, pid, slice), "make a call", err));
	TRY(add_settings(r, settings, err));
	TRY(check_result(sd_bus_message_append(r->call, "a(sa(sv))", 0), "make a call", err));
	TRY(send_call(r, err));
	return wait_for_job(r, err);
}

/*
 * Runs the holder, which sleeps until it is killed.  If the parent exits without writing a byte to
 * `ready_fd`, the holder exits too, so a start that fails or is killed leaves nothing behind.
 */
static _Noreturn void run_holder(int ready_fd)
{
	char byte;

	setsid();
	prctl(PR_SET_NAME, "sbx-holder", 0, 0, 0);
	file_write_small(AT_FDCWD, "/proc/self/oom_score_adj", "-1000"); /* root only */
	fds_close_from(0, &ready_fd, 1, &(struct error){ 0 });
	if (read(ready_fd, &byte, 1) == 1)
		pause();
	_exit(0);
}

static int start(struct request *r, char **arguments, struct error *err)
{
	const char *slice = arguments[0];
	const char *leaf = arena_printf(r->arena, "%s/holder", arguments[1]);
	int ready_fds[2];

	pid_t holder = pipe(ready_fds) < 0 ? -1 : fork();
	if (holder < 0)
		return error_sys(err, "start the holder");
	if (holder == 0)
		run_holder(ready_fds[0]);
	TRY(start_scope(r, holder, slice, arguments + 2, err));

	/*
	 * Move the holder to a leaf: a cgroup with a process cannot enable controllers for
	 * children.
	 */
	if (mkdir(leaf, 0755) < 0 ||
	    file_write_small(AT_FDCWD, arena_printf(r->arena, "%s/cgroup.procs", leaf),
			     arena_printf(r->arena, "%d", holder)) < 0 ||
	    write(ready_fds[1], "", 1) < 0)
		return error_sys(err, "move the holder to %s", leaf);
	return 0;
}

static int update(struct request *r, char **settings, struct error *err)
{
	TRY(begin_call(r, "SetUnitProperties", err));
	TRY(check_result(sd_bus_message_append(r->call, "sb", r->unit, 1), "make a call", err));
	TRY(check_result(sd_bus_message_open_container(r->call, 'a', "(sv)"), "make a call", err));
	TRY(add_settings(r, settings, err));
	return send_call(r, err);
}

static int dispatch(struct request *r, int argc, char **argv, struct error *err)
{
	r->unit = argc > 2 ? argv[2] : NULL;
	if (argc >= 5 && text_equal(argv[1], "start"))
		return start(r, argv + 3, err);
	if (argc >= 3 && text_equal(argv[1], "update"))
		return update(r, argv + 3, err);
	if (argc == 3 && text_equal(argv[1], "adopt"))
		return start_scope(r, getppid(), NULL, argv + 3, err);
	return error_set(err, EINVAL, "this program is for sbx-runtime to call");
}

int main(int argc, char **argv)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct request r = { &arena };
	struct error err;

	int result = dispatch(&r, argc, argv, &err);
	if (result < 0)
		fprintf(stderr, "%s: %s\n", r.unit ?: "sbx-systemd", err.text);
	sd_bus_message_unref(r.call);
	sd_bus_message_unref(r.reply);
	sd_bus_close_unref(r.bus);
	return result < 0;
}

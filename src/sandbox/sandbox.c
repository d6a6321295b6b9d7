#include "sandbox/sandbox.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "cgroup/stats.h"
#include "isolation/isolation.h"
#include "sandbox/internal.h"

int sandbox_prepare_many(const struct runtime *rt, struct sandbox_options *options, int *image_fd,
			 struct error *err)
{
	struct image image = { 0 };

	TRY(sandbox_read_env_files(rt->arena, options, err));
	if (options->image)
		TRY(*image_fd = sandbox_lock_image(rt, options, &image, err));
	options->image_id = image.id;
	return sandbox_list_host(rt, &options->host_paths, err);
}

static int configure(const struct runtime *rt, struct sandbox_options options,
		     struct sandbox *sandbox, struct error *err)
{
	enum disk_place place = DISK_IN_MEMORY;

	TRY(sandbox_read_env_files(rt->arena, &options, err));
	TRY(sandbox_open_base(rt, &options, &sandbox->base, err));
	TRY(sandbox_configure(rt, &options, &sandbox->base, &sandbox->prep, &place, err));
	if (options.original)
		TRY(sandbox_copy_overlays(rt->arena, options.original, &sandbox->prep, err));
	sandbox_create_disk(rt, place, &sandbox->prep, &sandbox->disk);
	return 0;
}

int sandbox_create(const struct runtime *rt, const struct sandbox_options *options,
		   struct sandbox *sandbox, struct error *err)
{
	struct container_handle *h = &sandbox->handle;
	uint64_t name;

	struct sandbox_network rules = sandbox_network_of(options);
	const secret_values *earlier =
		options->original ? &options->original->handle.secret_values : NULL;
	TRY(sandbox_take_secrets(rt->arena, &rules, earlier, &h->secret_values, err));
	TRY(configure(rt, *options, sandbox, err));
	if (getrandom(&name, sizeof name, GRND_INSECURE) < 0)
		return error_sys(err, "name the sandbox");
	sandbox->id = arena_printf(rt->arena, "sandbox-%016" PRIx64, name);
	if (!options->no_digest)
		sandbox->digest = sandbox_digest(rt->arena, &sandbox->base, &sandbox->prep);
	TRY(sandbox_pin_cpus(rt, options, &sandbox->prep, &sandbox->cpus_fd, err));

	h->prep = &sandbox->prep;
	h->digest = sandbox->digest;
	h->no_report = options->no_report;
	h->attachment = (struct attachment){
		.relay_signals = options->relay_signals,
		.input_fd = options->input_fd,
		.capture_fds = options->capture_fds,
		.extra_fd = options->extra_fd,
		.repeats = options->repeats,
	};
	/* An idle init needs no streams.  A caller's could fail SELinux's check, or stay open. */
	AUTO_FD int null_fd = options->idle ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
	const int null_fds[] = { null_fd, null_fd };
	if (options->idle) {
		h->attachment.input_fd = h->attachment.output_fds = null_fds;
		if (!sandbox->prep.profile.isolation)
			h->attachment.extra_fd = NULL;
		sandbox->prep.options.monitored = true;
		return handle_create(h, rt, sandbox->id, err);
	}
	/* The sandbox could not reopen the caller's file by name, or else could change its mode. */
	if (!options->capture_fds && !profile_limit(&sandbox->prep.profile, LIMIT_OUTPUT, 0) &&
	    (output_is_file(STDOUT_FILENO) || output_is_file(STDERR_FILENO)))
		h->attachment.pipes_files = sandbox->prep.options.monitored = true;
	return handle_create(h, rt, sandbox->id, err);
}

int sandbox_start(struct sandbox *sandbox, struct error *err)
{
	const struct container *c = &sandbox->handle.container;

	TRY(handle_start(&sandbox->handle, err));
	sandbox->started = true;
	if (!sandbox->prep.plan.idle || sandbox->prep.plan.jail)
		return 0;
	return cgroup_exempt_from_memory(c->rt->arena, &c->record.cgroup, c->init.pid, err);
}

int sandbox_exec(struct sandbox *sandbox, const struct sandbox_exec *program,
		 struct exec_handle *exec, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;

	/*
	 * Before the start this process holds the container's lock, so opening it would deadlock.
	 */
	if (!sandbox->started)
		return error_set(err, EINVAL, "cannot exec in a sandbox that has not been started");
	TRY(container_open(sandbox->handle.container.rt, sandbox->id, CONTAINER_CHANGE, &c, err));

	struct exec_request request = {
		.attachment = { .input_fd = program->input_fd,
				.capture_fds = program->capture_fds,
				.output_fds = program->output_fds,
				.extra_fd = program->extra_fd },
		.supervised = program->supervised,
		.ignore_paused = program->supervised, /* whose caller knows of a lasting pause */
		.limits = program->limits,
		.wants_result = true,
	};
	TRY(sandbox_set_exec_process(&c, program, &request.process, err));
	if (sandbox->prep.options.movable)
		request.process.exec_cpu_affinity.final =
			sandbox_current_cpus(c.rt->arena, c.init.pid);
	return exec_start(&c, &request, exec, err);
}

void sandbox_kill(struct sandbox *sandbox)
{
	struct container c = sandbox->handle.container;

	c.pidfd = sandbox->handle.launch.pidfd;
	container_kill(&c, SIGKILL, false /* all */, &(struct error){ 0 });
}

int sandbox_poll_fd(const struct sandbox *sandbox)
{
	return handle_poll_fd(&sandbox->handle);
}

int sandbox_wait(struct sandbox *sandbox, struct outcome *outcome, struct error *err)
{
	return handle_wait(&sandbox->handle, outcome, err);
}

int sandbox_destroy(struct sandbox *sandbox, struct error *err)
{
	return handle_destroy(&sandbox->handle, err);
}

void sandbox_close(struct sandbox *sandbox)
{
	sandbox_destroy(sandbox, &(struct error){ 0 });
	secret_values_close(&sandbox->handle.secret_values);
	handle_close(&sandbox->handle);
	prepare_close(&sandbox->prep);
	fd_drop(&sandbox->cpus_fd);
	disk_close(&sandbox->disk);
	arena_free(&sandbox->rules_arena);
	sandbox_close_base(&sandbox->base); /* last: the overlays use it */
}

int sandbox_hold_run(struct sandbox *sandbox, struct error *err)
{
	return handle_hold_run(&sandbox->handle, err);
}

int sandbox_begin_run(struct sandbox *sandbox, const struct run_limits *limits, struct error *err)
{
	const struct container *c = &sandbox->handle.container;

	if (sandbox->prep.options.movable && sandbox->cpus_fd < 0)
		TRY(sandbox_pin_running(c->rt, &sandbox->prep.profile, &c->record.cgroup,
					&sandbox->cpus_fd, err));
	return handle_begin_run(&sandbox->handle, limits, err);
}

int sandbox_limit_memory(struct sandbox *sandbox, uint64_t bytes, struct error *err)
{
	struct oci_resources asked = { .memory.limit = { true, (int64_t)bytes } };
	const struct cgroup *cgroup = &sandbox->handle.container.record.cgroup;

	/* Check usage first: a limit below it gives EBUSY on cgroup v1, but an OOM kill on v2. */
	uint64_t cache = cgroup_stat(cgroup, CGROUP_MEMORY_CACHE);
	if (!isolation_owns_memory(&sandbox->prep.profile) &&
	    cgroup_stat(cgroup, CGROUP_MEMORY_USAGE) > bytes + cache)
		return error_set(err, EBUSY, "the interpreter and its preloads take more already");
	return handle_update(&sandbox->handle, &asked, err);
}

int sandbox_home_fd(const struct sandbox *sandbox)
{
	return sandbox->handle.launch.scratch_fds[SCRATCH_HOME];
}

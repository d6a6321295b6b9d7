/*
 * sbx-wasm, which the runtime starts in place of the workload at the isolation level wasm.  It
 * checks the module, and then executes wasmer with access to the container's mounts only.
 */
#include "isolation/wasm_module.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/plan.h"
#include "runner/runner.h"

struct command {
	struct arena *arena;
	string_list argv;
};

PRINTF(2) static void add_arg(struct command *command, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	*LIST_PUSH(command->arena, &command->argv) = arena_vprintf(command->arena, fmt, args);
	va_end(args);
}

/* Opens a file in the container's mounts, or else in the image. */
static int open_in_container(const char *path, struct error *err)
{
	AUTO_FD int guest_fd = open(JAIL_WORKLOAD_ROOT, O_PATH | O_CLOEXEC);
	AUTO_FD int image_fd = open(JAIL_IMAGE, O_PATH | O_CLOEXEC);
	int fd = wasm_open_regular(guest_fd, path, err);

	return fd == -ENOENT && image_fd >= 0 ? wasm_open_regular(image_fd, path, err) : fd;
}

/*
 * Opens the module.  The working directory is searched after PATH, because images often give a bare
 * file name.
 */
static int find_module(struct arena *arena, const struct runner_spec *spec, struct error *err)
{
	const struct oci_process *process = spec->config.process;
	char *dirs = arena_printf(arena, ".");
	int fd = -ENOENT;

	LIST_EACH(entry, process->env)
		if (text_starts(*entry, "PATH=") && !strchr(spec->program, '/'))
			dirs = arena_printf(arena, "%s:.", *entry + strlen("PATH="));
	for (const char *dir; fd == -ENOENT && (dir = strsep(&dirs, ":"));)
		fd = open_in_container(
			path_from(arena, path_from(arena, process->cwd, dir), spec->program), err);
	return fd;
}

/* Removes the module copies of finished runners.  A copy's directory is locked while in use. */
static void remove_old_copies(struct arena *arena)
{
	glob_t found = { 0 };

	glob("/run/module-*/*", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char *dir = dirname(arena_printf(arena, "%s", found.gl_pathv[i]));
		AUTO_FD int fd = open(dir, O_RDONLY | O_CLOEXEC);

		if (flock(fd, LOCK_EX | LOCK_NB) == 0 && unlink(found.gl_pathv[i]) == 0)
			rmdir(dir);
	}
	globfree(&found);
}

/*
 * Copies the module to a new directory, which becomes the working directory, and checks the copy.
 * wasmer would also run a package, or native code that looks like a compiled module, so it must get
 * a checked file that nobody can replace.
 */
static int copy_module(int module_fd, const char *name, struct error *err)
{
	char dir[] = "/run/module-XXXXXX", start[sizeof WASM_MAGIC - 1];
	ssize_t sent;

	/* The descriptor stays open on purpose: its lock lasts until wasmer exits. */
	if (!mkdtemp(dir) || chdir(dir) < 0 || flock(open(".", O_RDONLY), LOCK_SH) < 0)
		return error_sys(err, "make a directory for it");
	AUTO_FD int fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
	while ((sent = sendfile(fd, module_fd, NULL, INT32_MAX)) > 0)
		;
	if (sent < 0)
		return error_sys(err, "copy it");
	if (pread(fd, start, sizeof start, 0) != sizeof start ||
	    memcmp(start, WASM_MAGIC, sizeof start) != 0)
		return error_set(
			err, ENOEXEC,
			"it is not a WebAssembly module, and the level wasm runs nothing else");
	return 0;
}

/*
 * Adds a --volume option for each top-level directory.  wasmer can share only directories, and not
 * the root: with a volume for "/", it gives the module copies of the files there.
 */
static int add_volumes(struct command *command, struct error *err)
{
	bool has_files = false;

	AUTO_DIR DIR *root = opendir(JAIL_WORKLOAD_ROOT);
	if (!root)
		return error_sys(err, "open the container's root");
	for (const struct dirent *entry; (entry = file_next_entry(root));) {
		const char *name = entry->d_name;

		if (strchr(name, ':'))
			return error_set(err, EINVAL,
					 "wasmer cannot open /%s; rename it without a colon", name);
		if (entry->d_type != DT_DIR)
			has_files = true;
		else if (!text_has_word("dev proc sys", name))
			add_arg(command, "--volume=" JAIL_WORKLOAD_ROOT "/%s:/%s", name, name);
	}
	if (has_files)
		add_arg(command, "--volume=" JAIL_WORKLOAD_ROOT ":/");
	return 0;
}

/* Builds wasmer's command line, and loads the workload's seccomp filters. */
static int prepare(struct command *command, const struct runner_spec *spec, const char *name,
		   struct error *err)
{
	const struct oci_process *process = spec->config.process;

	add_arg(command, JAIL_BACKEND "/bin/wasmer");
	add_arg(command, "run");
	add_arg(command, "--quiet");
	add_arg(command, "--disable-cache");
	TRY(add_volumes(command, err));
	LIST_EACH(entry, process->env) {
		const char *value = strchr(*entry, '=') + 1;

		if (value[strspn(value, " \t\n\v\f\r")]) /* wasmer refuses a blank value */
			add_arg(command, "--env=%s", *entry);
	}
	add_arg(command, "./%s", name); /* this is also the module's argv[0] */
	add_arg(command, "--");
	for (size_t i = 1; i < process->args.count; i++)
		add_arg(command, "%s", process->args.items[i]);

	ARRAY_EACH(code, spec->filters)
		if (code->count)
			TRY(filter_load(&(struct filter){ (const struct sock_filter *)code->items,
							  (uint16_t)code->count },
					err));
	return 0;
}

int main(int argc, char **argv)
{
	struct arena arena = { 0 };
	struct command command = { &arena };
	struct error err;
	struct runner_spec spec;

	if (runner_load_spec(&arena, argc, argv, &spec, &err) < 0)
		runner_fail(RUNNER_NO_BACKEND, &err);
	const char *slash = strrchr(spec.program, '/'), *name = slash ? slash + 1 : spec.program;

	if (spec.exec)
		remove_old_copies(&arena);
	int fd = find_module(&arena, &spec, &err);
	if (fd < 0 || copy_module(fd, name, &err) < 0) {
		error_wrap(&err, "exec: \"%.200s\"", spec.program);
		runner_fail(fd == -ENOENT ? RUNNER_NOT_FOUND : RUNNER_NOT_EXECUTABLE, &err);
	}
	if (prepare(&command, &spec, name, &err) == 0) {
		execve(command.argv.items[0], (char *const *)command.argv.items,
		       (char *const[]){ "HOME=/run", "LD_PRELOAD=" WASM_PRELOAD, NULL });
		error_sys(&err, "run wasmer");
	}
	runner_fail(RUNNER_NO_BACKEND, &err);
}

/* sbx-wasm: checks a module, and becomes wasmer with only the container's mounts open to it. */
#include "isolation/wasm.h"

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

PRINTF(2) static void add(struct command *command, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	*LIST_PUSH(command->arena, &command->argv) = arena_vprintf(command->arena, fmt, args);
	va_end(args);
}

/* A mount hides what the image has at the same path. */
static int open_at(const char *path, struct error *err)
{
	AUTO_FD int guest_fd = open(JAIL_GUEST, O_PATH | O_CLOEXEC);
	AUTO_FD int image_fd = open(JAIL_IMAGE, O_PATH | O_CLOEXEC);
	int fd = wasm_open_regular(guest_fd, path, err);

	return fd == -ENOENT && image_fd >= 0 ? wasm_open_regular(image_fd, path, err) : fd;
}

/* Images name a module without a folder, so the working directory comes after PATH. */
static int find_module(struct arena *arena, const struct runner_spec *job, struct error *err)
{
	const struct oci_process *process = job->config.process;
	char *folders = arena_printf(arena, ".");
	int fd = -ENOENT;

	LIST_EACH(entry, process->env)
		if (text_starts(*entry, "PATH=") && !strchr(job->program, '/'))
			folders = arena_printf(arena, "%s:.", *entry + strlen("PATH="));
	for (const char *dir; fd == -ENOENT && (dir = strsep(&folders, ":"));)
		fd = open_at(path_from(arena, path_from(arena, process->cwd, dir), job->program),
			     err);
	return fd;
}

/* An exec's copy is locked for as long as it runs. */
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
 * wasmer would also run a package, or native code that it takes for a compiled module.  So it gets
 * a copy that was checked, and that nobody can swap, in what becomes its working directory.
 */
static int copy_module(int module_fd, const char *name, struct error *err)
{
	char dir[] = "/run/module-XXXXXX", start[sizeof WASM_MAGIC - 1];
	ssize_t sent;

	if (!mkdtemp(dir) || chdir(dir) < 0 || flock(open(".", O_RDONLY), LOCK_SH) < 0)
		return error_sys(err, "make a folder for it");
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

/* wasmer opens only folders, and not the root, whose files it can be given as copies. */
static int open_mounts(struct command *command, struct error *err)
{
	bool has_files = false;

	AUTO_DIR DIR *root = opendir(JAIL_GUEST);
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
			add(command, "--volume=" JAIL_GUEST "/%s:/%s", name, name);
	}
	if (has_files)
		add(command, "--volume=" JAIL_GUEST ":/");
	return 0;
}

static int prepare(struct command *command, const struct runner_spec *job, const char *name,
		   struct error *err)
{
	const struct oci_process *process = job->config.process;

	add(command, JAIL_BACKEND "/bin/wasmer");
	add(command, "run");
	add(command, "--quiet");
	add(command, "--disable-cache");
	TRY(open_mounts(command, err));
	LIST_EACH(entry, process->env) {
		const char *value = strchr(*entry, '=') + 1;

		if (value[strspn(value, " \t\n\v\f\r")]) /* wasmer refuses an empty one */
			add(command, "--env=%s", *entry);
	}
	add(command, "./%s", name); /* which is the module's own first argument too */
	add(command, "--");
	for (size_t i = 1; i < process->args.count; i++)
		add(command, "%s", process->args.items[i]);

	ARRAY_EACH(code, job->filters)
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
	struct runner_spec job;

	if (runner_load_spec(&arena, argc, argv, &job, &err) < 0)
		runner_fail(RUNNER_NO_BACKEND, &err);
	const char *slash = strrchr(job.program, '/'), *name = slash ? slash + 1 : job.program;

	if (job.exec)
		remove_old_copies(&arena);
	int fd = find_module(&arena, &job, &err);
	if (fd < 0 || copy_module(fd, name, &err) < 0) {
		error_wrap(&err, "exec: \"%.200s\"", job.program);
		runner_fail(fd == -ENOENT ? RUNNER_NOT_FOUND : RUNNER_NOT_EXECUTABLE, &err);
	}
	if (prepare(&command, &job, name, &err) == 0) {
		execve(command.argv.items[0], (char *const *)command.argv.items,
		       (char *const[]){ "HOME=/run", "LD_PRELOAD=" WASM_PRELOAD, NULL });
		error_sys(&err, "run wasmer");
	}
	runner_fail(RUNNER_NO_BACKEND, &err);
}

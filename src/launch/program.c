/*
 * Finding and running the container's program.  Engines derive exit statuses 126 and 127 from the
 * wording of these errors.
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/inroot.h"
#include "launch/internal.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static const char *env_value(const string_list *env, const char *prefix)
{
	LIST_EACH(entry, *env)
		if (text_starts(*entry, prefix))
			return *entry + strlen(prefix);
	return NULL;
}

static const char *home_of(const struct child *c, uid_t uid)
{
	char *text = rootfs_read(c, "/etc/passwd");
	FILE *file = text ? fmemopen(text, strlen(text), "r") : NULL;
	const char *home = "/";

	for (const struct passwd *user; file && (user = fgetpwent(file));) {
		if (user->pw_uid == uid && user->pw_dir && *user->pw_dir) {
			home = arena_printf(c->arena, "%s", user->pw_dir);
			break;
		}
	}
	if (file)
		fclose(file);
	return home;
}

/* Returns 0, or -1 with errno set.  A magic link could lead to the runtime (CVE-2019-5736). */
static int check_executable(const char *path)
{
	struct stat st;

	AUTO_FD int fd = open_resolved(AT_FDCWD, path, O_PATH, RESOLVE_NO_MAGICLINKS);
	if (fd < 0 || fstat(fd, &st) < 0)
		return -1;
	if (!S_ISREG(st.st_mode)) {
		errno = EACCES;
		return -1;
	}
	return (int)syscall(SYS_faccessat2, fd, "", X_OK, AT_EACCESS | AT_EMPTY_PATH);
}

static int search_path(struct child *c, const char *name, struct error *err)
{
	char *rest = arena_printf(c->arena, "%s", env_value(&c->env, "PATH=") ?: DEFAULT_PATH);

	for (const char *dir; (dir = strsep(&rest, ":"));) {
		c->program = arena_printf(c->arena, "%s/%s", *dir ? dir : ".", name);
		if (check_executable(c->program) == 0)
			return 0;
		/* These errors rule out only this directory, so the search goes on. */
		if (errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ELOOP &&
		    errno != ENAMETOOLONG)
			return error_sys(err, "exec: \"%.200s\"", c->program);
	}
	return error_set(err, ENOENT, "exec: \"%.200s\": executable file not found in $PATH", name);
}

static int check_path(struct child *c, const char *path, struct error *err)
{
	c->program = path;
	if (check_executable(path) == 0)
		return 0;
	if (errno == ENOENT || errno == ENOTDIR)
		return error_sys(err, "exec: \"%.200s\": stat %.200s", path, path);
	if (errno == ELOOP)
		return error_set(
			err, ELOOP,
			"exec: \"%.200s\": permission denied: its links loop, or lead through "
			"/proc",
			path);
	return error_sys(err, "exec: \"%.200s\"", path);
}

int program_find(struct child *c, struct error *err)
{
	const struct plan_process *process = &c->plan->process;
	const char *name = process->args.items[0];

	if (c->plan->idle || c->plan->nest) /* neither executes a program */
		return 0;
	c->env = (string_list){ 0 }; /* a jail's runner must not get the workload's variables */
	LIST_EACH(entry, process->env)
		if (strcmp(*entry, "HOME=") != 0 && /* empty counts as unset, as in runc */
		    !(process->socket_activated && text_starts(*entry, "LISTEN_PID=")))
			*LIST_PUSH(c->arena, &c->env) = *entry;
	if (process->socket_activated)
		*LIST_PUSH(c->arena, &c->env) = arena_printf(c->arena, "LISTEN_PID=%d", getpid());
	if (!env_value(&c->env, "HOME="))
		*LIST_PUSH(c->arena, &c->env) =
			arena_printf(c->arena, "HOME=%s", home_of(c, process->creds.uid));

	/* The file of a program that runs on demand may come after the set-up. */
	c->program = name;
	if (c->launch->repeats && strchr(name, '/'))
		return 0;

	int result = strchr(name, '/') ? check_path(c, name, err) : search_path(c, name, err);
	if (result < 0)
		err->kind = ERROR_CANNOT_EXECUTE;
	return result;
}

int program_run(struct child *c, struct error *err)
{
	execve(c->program, (char *const *)c->plan->process.args.items, (char *const *)c->env.items);
	error_sys(err, "exec %.200s", c->program);
	err->kind = ERROR_CANNOT_EXECUTE;
	if (err->code == ENOENT)
		return error_add(err, "its interpreter or dynamic loader is missing");
	return -err->code;
}

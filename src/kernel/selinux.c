#include "kernel/selinux.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <selinux/selinux.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/mount.h"

#define INSTALL_MODULE "run `semodule -i " PKGDATADIR "/sbx-runtime.cil`"
#define SEPARATORS " \t\r=\""

const char *selinux_level(const char *context)
{
	for (int field = 0; context && field < 3; field++)
		context = strchr(context, ':') ? strchr(context, ':') + 1 : NULL;
	return context ?: "";
}

/* Reads the value from a line such as `KEY=value` or `key = "value"`. */
static int look_up(struct arena *arena, const char *path, const char *key, const char **value,
		   struct error *err)
{
	struct file_text text = { 0 };

	TRY(file_read(arena, AT_FDCWD, path, 1 << 16, &text, err));
	for (char *line; (line = strsep(&text.data, "\n"));)
		if (text_equal(strtok_r(line, SEPARATORS, &line), key) &&
		    (*value = strtok_r(line, SEPARATORS, &line)))
			return 0;
	return error_set(err, ENOTSUP, "%s has no \"%s\"", path, key);
}

static int find_context(struct arena *arena, const char *path, const char *key, const char *level,
			const char **context, struct error *err)
{
	const char *found = "";

	TRY(look_up(arena, path, key, &found, err));
	/* Replace the level, which is the last part of the context. */
	*context = arena_printf(arena, "%.*s%s",
				(int)(strlen(found) - strlen(selinux_level(found))), found, level);
	if (security_check_context_raw(*context) < 0)
		return error_set(err, ENOTSUP, "the SELinux policy has no context \"%.200s\"",
				 *context);
	return 0;
}

int selinux_container_contexts(struct arena *arena, const char *level, const char **process,
			       const char **files, struct error *err)
{
	const char *policy = "";

	/* Not selinux_lxc_contexts_path(), which would link NSS into a static program. */
	TRY(look_up(arena, "/etc/selinux/config", "SELINUXTYPE", &policy, err));
	const char *path = arena_printf(arena, "/etc/selinux/%s/contexts/lxc_contexts", policy);
	if (find_context(arena, path, "process", level, process, err) < 0 ||
	    find_context(arena, path, "file", level, files, err) < 0)
		return error_add(err, "install the policy's container module");
	return 0;
}

/*
 * Returns whether the policy denies an access.  Returns false if the subject's type is permissive,
 * so that a denial is only logged, or if the query fails.
 */
static bool policy_denies(const char *subject, const char *object, const char *class_name,
			  const char *permission)
{
	security_class_t class = string_to_security_class(class_name);
	struct av_decision decision;

	return security_compute_av_flags_raw(subject, object, class, 0, &decision) == 0 &&
	       !(decision.flags & SELINUX_AVD_FLAGS_PERMISSIVE) &&
	       !(decision.allowed & string_to_av_perm(class, permission));
}

/* The names of unconfined types differ between policies, so query a permission instead. */
bool selinux_confines(const char *context)
{
	AUTO_FREE char *etc = NULL;
	return getfilecon_raw("/etc", &etc) >= 0 && policy_denies(context, etc, "dir", "add_name");
}

bool selinux_is_enforcing(void)
{
	return security_getenforce() == 1;
}

int selinux_check_enforced(const char *context, struct error *err)
{
	AUTO_FREE char *own = NULL;

	if (!selinux_is_enforcing())
		return error_set(
			err, EPERM,
			"permissive, so labels are applied and refuse nothing; run "
			"`setenforce 1`, and set SELINUX=enforcing in /etc/selinux/config");
	if (!selinux_confines(context))
		return error_set(err, EPERM,
				 "the policy does not confine %s; take its type off the list of "
				 "`semanage permissive`",
				 context);
	if (getcon_raw(&own) < 0)
		return error_sys(err, "read the runtime's own context");
	/* Under no_new_privs, execve() needs this permission to change the context. */
	if (policy_denies(own, context, "process2", "nnp_transition"))
		return error_set(
			err, EACCES,
			"the runtime runs as %s, which may not start containers; " INSTALL_MODULE
			", and `restorecon` on the runtime",
			own);
	return 0;
}

/*
 * Labels a pipe as a container file without categories, since it may connect two containers.  That
 * is safe because a pipe has no path: only processes that hold it can reach it.
 */
static int share_pipe(int fd, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *process, *files = NULL;

	TRY(selinux_container_contexts(&arena, "s0", &process, &files, err));
	if (fsetfilecon_raw(fd, files) == 0)
		return 0;
	error_sys(err, "label a standard stream's pipe %s", files);
	return error_add(err, INSTALL_MODULE);
}

int selinux_check_stream(const char *context, int stream, int fd, struct error *err)
{
	static const char *const names[] = { "input", "output", "error" };
	AUTO_FREE char *label = NULL;
	struct stat st;

	/* Only a labelled file or pipe is checked, and only if SELinux is enforcing. */
	if (fstat(fd, &st) < 0 || !(S_ISREG(st.st_mode) || S_ISFIFO(st.st_mode)) ||
	    !selinux_is_enforcing() || fgetfilecon_raw(fd, &label) < 0)
		return 0;
	const char *writing = fcntl(fd, F_GETFL) & O_APPEND ? "append" : "write";
	if (!policy_denies(context, label, S_ISREG(st.st_mode) ? "file" : "fifo_file",
			   stream == STDIN_FILENO ? "read" : writing))
		return 0;
	if (mount_magic(fd) == PIPEFS_MAGIC)
		return share_pipe(fd, err);
	return error_set(
		err, EACCES,
		"SELinux keeps standard %s, which is %.200s, from the container; use a pipe, "
		"as in `cat FILE |` or `| cat >FILE`",
		names[stream], label);
}

int selinux_label_directory(int fd, const char *context, struct error *err)
{
	AUTO_FD int dir_fd = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir_fd < 0 || fsetfilecon_raw(dir_fd, context) < 0)
		return error_sys(err, "label it \"%.200s\"", context);
	return 0;
}

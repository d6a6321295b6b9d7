#include "kernel/apparmor.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/spawn.h"

#define NEXT_LABEL "/proc/thread-self/attr/apparmor/exec"

enum { STACK_BYTES = 64 << 10, PARSER_TIMEOUT_S = 120 };

struct trial {
	const char *command;
	char label[4096]; /* "NAME (MODE)\n" */
};

static int ask_for_label(void *context)
{
	struct trial *trial = context;

	if (file_write_small(AT_FDCWD, NEXT_LABEL, trial->command) == 0)
		file_read_small(AT_FDCWD, NEXT_LABEL, trial->label, sizeof trial->label);
	return 0;
}

/* Only root may list profiles.  Anyone may ask for one, but not take that back: hence a child. */
int apparmor_mode(const char *profile, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct trial trial = { arena_printf(&arena, "exec %s", profile) };
	char *stack = arena_alloc(&arena, 1, STACK_BYTES);

	pid_t pid =
		clone(ask_for_label, stack + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, &trial);
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0)) < 0)
		return error_sys(err, "try the AppArmor profile \"%.200s\"", profile);
	if (!*trial.label)
		return APPARMOR_REFUSED;

	const char *mode = strrchr(trial.label, '(') ?: "";
	bool enforced = text_starts(mode, "(enforce)") || text_starts(mode, "(kill)");
	return enforced ? APPARMOR_ENFORCED : APPARMOR_LENIENT;
}

static int load(struct error *err)
{
	static const char *const argv[] = { "apparmor_parser", "--replace", "--skip-cache", NULL };
	static const char *const env[] = { NULL };
	struct spawn parser = { "/sbin/apparmor_parser", argv, env, "/", apparmor_own_text,
				PARSER_TIMEOUT_S };
	struct error cause;

	if (spawn_run(&parser, &cause) == 0)
		return 0;
	return error_set(err, EACCES,
			 "the AppArmor profile " APPARMOR_OWN_PROFILE
			 " is missing and does not load; "
			 "install AppArmor's tools and, as root, run `cp " PKGDATADIR
			 "/" APPARMOR_OWN_PROFILE " /etc/apparmor.d && systemctl reload apparmor` "
			 "(%.400s)",
			 cause.text);
}

int apparmor_provide(struct error *err)
{
	int mode = apparmor_mode(APPARMOR_OWN_PROFILE, err);

	if (mode == APPARMOR_REFUSED) {
		TRY(load(err));
		mode = apparmor_mode(APPARMOR_OWN_PROFILE, err);
	}
	if (mode == APPARMOR_REFUSED)
		return error_set(
			err, EACCES,
			"the runtime may not change to the AppArmor profile " APPARMOR_OWN_PROFILE
			"; allow that in the profile that confines it");
	if (mode == APPARMOR_LENIENT)
		return error_set(err, EPERM,
				 "the AppArmor profile " APPARMOR_OWN_PROFILE " is not enforced; "
				 "load it without `complain`");
	return mode < 0 ? mode : 0;
}

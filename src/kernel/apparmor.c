#include "kernel/apparmor.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/process.h"
#include "kernel/spawn.h"

#define NEXT_LABEL "/proc/thread-self/attr/apparmor/exec"

enum { PARSER_TIMEOUT_S = 120 };

struct probe {
	const char *command;
	char label[4096]; /* "NAME (MODE)\n" */
};

/* Runs in a child that shares the caller's memory.  If refused, leaves `label` empty. */
static int try_profile(void *context)
{
	struct probe *probe = context;

	if (file_write_small(AT_FDCWD, NEXT_LABEL, probe->command) == 0)
		file_read_small(AT_FDCWD, NEXT_LABEL, probe->label, sizeof probe->label);
	return 0;
}

/*
 * Only root may list profiles, so this requests the profile for the next execve() and reads the
 * result back.  The request cannot be undone, so a short-lived child process makes it.
 */
int apparmor_mode(const char *profile, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct probe probe = { arena_printf(&arena, "exec %s", profile) };

	if (process_call(try_profile, &probe) < 0)
		return error_sys(err, "try the AppArmor profile \"%.200s\"", profile);
	if (!*probe.label)
		return APPARMOR_REFUSED;

	const char *mode = strrchr(probe.label, '(') ?: "";
	bool enforced = text_starts(mode, "(enforce)") || text_starts(mode, "(kill)");
	return enforced ? APPARMOR_ENFORCED : APPARMOR_NOT_ENFORCED;
}

static int load_own_profile(const char *profile, struct error *err)
{
	static const char *const argv[] = { "apparmor_parser", "--replace", "--skip-cache", NULL };
	static const char *const env[] = { NULL };
	struct spawn parser = { "/sbin/apparmor_parser", argv, env, "/", "", PARSER_TIMEOUT_S };
	struct error cause;

	for (size_t i = 0; apparmor_texts[i][0]; i++)
		if (text_equal(apparmor_texts[i][0], profile))
			parser.input = apparmor_texts[i][1];
	if (spawn_run(&parser, &cause) == 0)
		return 0;
	if (!text_equal(profile, APPARMOR_OWN_PROFILE)) /* only root uses the others */
		return error_set(err, ENOTSUP, "the AppArmor profile %s does not load (%.400s)",
				 profile, cause.text);
	return error_set(err, EACCES,
			 "the AppArmor profile " APPARMOR_OWN_PROFILE
			 " is missing and does not load; "
			 "install AppArmor's tools and, as root, run `cp " PKGDATADIR
			 "/" APPARMOR_OWN_PROFILE " /etc/apparmor.d && systemctl reload apparmor` "
			 "(%.400s)",
			 cause.text);
}

int apparmor_ensure_loaded(const char *profile, struct error *err)
{
	int mode = apparmor_mode(profile, err);

	if (mode == APPARMOR_REFUSED) {
		TRY(load_own_profile(profile, err));
		mode = apparmor_mode(profile, err);
	}
	if (mode == APPARMOR_REFUSED)
		return error_set(
			err, EACCES,
			"the runtime may not change to the AppArmor profile %s; allow that in the profile that confines it",
			profile);
	if (mode == APPARMOR_NOT_ENFORCED)
		return error_set(
			err, EPERM,
			"the AppArmor profile %s is not enforced; load it without `complain`",
			profile);
	return mode < 0 ? mode : 0;
}

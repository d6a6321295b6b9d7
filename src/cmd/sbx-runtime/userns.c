/* Runs the commands for sandboxes under the AppArmor profile sbx-userns: see kernel/userns.h. */
#include "kernel/userns.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cmd/sbx-runtime/command.h"

/*
 * Returns whether a command takes no bundle.  A bundle's hooks would inherit the AppArmor profile.
 */
static bool takes_no_bundle(const struct command *command)
{
	return text_has_word("sandbox batch serve image doctor", command->name) ||
	       text_equal(command->name, "workspace start");
}

/*
 * Returns whether a command may run under sbx-userns.  Its own profile must be a hardened one,
 * since only then does the workload get another AppArmor profile in place of sbx-userns.
 */
static bool may_have_profile(const struct runtime *rt, const struct command *command)
{
	struct profile profile;

	return takes_no_bundle(command) &&
	       runtime_profile(rt, &(pair_list){ 0 }, &profile, &(struct error){ 0 }) == 0 &&
	       profile.hardened;
}

/* Returns whether this process runs the program that the helper would execute. */
static bool is_installed_runtime(void)
{
	struct stat self, installed;

	return stat("/proc/self/exe", &self) == 0 && stat(USERNS_RUNTIME, &installed) == 0 &&
	       self.st_dev == installed.st_dev && self.st_ino == installed.st_ino;
}

int userns_obtain(const struct runtime *rt, const struct command *command, char **argv,
		  struct error *err)
{
	if (getenv(USERNS_VARIABLE))
		return may_have_profile(rt, command) ?
			       0 :
			       error_set(
				       err, EPERM,
				       "sbx-userns is only for sandboxes under a hardened profile; "
				       "call sbx-runtime itself");
	if (!rt->rootless || !takes_no_bundle(command) || !userns_may_be_restricted() ||
	    geteuid() == 0 || !is_installed_runtime() || !may_have_profile(rt, command))
		return 0;

	/* The profile is passed as an option, since it may have come from argv[0]. */
	string_list args = { 0 };
	*LIST_PUSH(rt->arena, &args) = USERNS_HELPER;
	if (rt->profile_name)
		*LIST_PUSH(rt->arena, &args) =
			arena_printf(rt->arena, "--profile=%s", rt->profile_name);
	while (*++argv)
		*LIST_PUSH(rt->arena, &args) = *argv;

	/* If this fails, the command goes on: the host may give it user namespaces anyway. */
	execv(USERNS_HELPER, (char *const *)args.items);
	return 0;
}

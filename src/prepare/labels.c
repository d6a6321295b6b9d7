#include "prepare/labels.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "isolation/isolation.h"
#include "kernel/apparmor.h"
#include "kernel/selinux.h"

enum { CATEGORIES = 1024, PICK_TRIES = 1000 };

static void replace_label(struct hardener *h, const char *field, const char **label,
			  const char *applied)
{
	harden_record_change(h, field, *label ?: "no label", applied,
			     "always a label that confines");
	*label = applied;
}

/*
 * Returns 1 if an AppArmor profile does not confine.  A profile that the kernel refuses gives 0, so
 * it is kept and fails the launch.
 */
static int is_loose_profile(const char *profile, struct error *err)
{
	if (!profile || text_equal(profile, "unconfined"))
		return 1;
	int mode = apparmor_mode(profile, err);
	return mode < 0 ? mode : mode == APPARMOR_NOT_ENFORCED;
}

/*
 * Returns whether an SELinux context does not confine.  An unknown one is kept, to fail the launch.
 */
static bool is_loose_context(const char *context)
{
	return !context ||
	       (lsm_check(&(struct lsm_labels){ .selinux = context }, &(struct error){ 0 }) == 0 &&
		!selinux_confines(context));
}

static int choose_apparmor_profile(struct preparation *prep, struct error *err)
{
	const char **profile = &prep->config.process->apparmor_profile;
	const char *own =
		prep->options.nested_ids.end ? APPARMOR_TEMPLATE_PROFILE : APPARMOR_OWN_PROFILE;
	int loose = text_equal(*profile, own) ? 0 : is_loose_profile(*profile, err);

	TRY(loose);
	if (loose)
		replace_label(&prep->hardener, "process.apparmorProfile", profile, own);
	if (prep->dry)
		return 0;
	TRY(isolation_load_apparmor(&prep->profile, err));
	return text_equal(*profile, own) ? apparmor_ensure_loaded(own, err) : 0;
}

/*
 * Returns the path of the claim on an SELinux level: a symbolic link to the state directory of its
 * container.
 */
static const char *claim_path(const struct runtime *rt, const char *level)
{
	return arena_printf(rt->arena, "%s/level-%s", rt->shared_dir, level);
}

static const char *claimant(const struct runtime *rt, const char *id)
{
	AUTO_FREE char *root = realpath(rt->root, NULL);
	return arena_printf(rt->arena, "%s/%s", root ?: rt->root, id);
}

static int pick_level(const struct runtime *rt, const char **level, struct error *err)
{
	for (int i = 0; i < PICK_TRIES; i++) {
		uint16_t random_bits[2];
		struct stat st;

		if (getrandom(random_bits, sizeof random_bits, GRND_INSECURE) < 0)
			return error_sys(err, "pick SELinux categories");
		int a = random_bits[0] % CATEGORIES, b = random_bits[1] % CATEGORIES;
		*level = arena_printf(rt->arena, "s0:c%d,c%d", MIN(a, b), MAX(a, b));
		if (a != b && lstat(claim_path(rt, *level), &st) < 0)
			return 0;
	}
	return error_set(err, ENOSPC, "no pair of SELinux categories is free; delete containers");
}

static int choose_contexts(const struct runtime *rt, struct preparation *prep, struct error *err)
{
	const char **process = &prep->config.process->selinux_label;
	const char **files = &prep->config.os.mount_label;
	const char *own_process, *own_files;
	bool loose = is_loose_context(*process);

	if (!loose && *files)
		return 0;

	/* An engine that gave the files categories has labelled the root filesystem with them. */
	const char *level = selinux_level(loose ? *files : *process);
	if (loose && !strchr(level, ':')) {
		TRY(pick_level(rt, &level, err));
		prep->own_level = level;
	}
	TRY(selinux_container_contexts(rt->arena, level, &own_process, &own_files, err));
	if (loose)
		replace_label(&prep->hardener, "process.selinuxLabel", process, own_process);
	if (!*files || prep->own_level)
		replace_label(&prep->hardener, "linux.mountLabel", files, own_files);
	return 0;
}

int labels_choose(const struct runtime *rt, struct preparation *prep, struct error *err)
{
	if (!prep->profile.hardened || !prep->config.process)
		return 0;
	if (lsm_apparmor_enabled())
		TRY(choose_apparmor_profile(prep, err));
	return lsm_selinux_enabled() ? choose_contexts(rt, prep, err) : 0;
}

int labels_choose_for_exec(struct hardener *h, const struct oci_process *init,
			   struct oci_process *process, struct error *err)
{
	if (!h->profile->hardened || !init)
		return 0;
	if (init->apparmor_profile && lsm_apparmor_enabled()) {
		int loose = is_loose_profile(process->apparmor_profile, err);

		TRY(loose);
		TRY(isolation_load_apparmor(h->profile, err));
		if (loose && text_equal(process->apparmor_profile, init->apparmor_profile))
			return error_set(err, EPERM,
					 "the container's AppArmor profile \"%.200s\" is not "
					 "enforced any more; load it without `complain`",
					 init->apparmor_profile);
		if (loose)
			replace_label(h, "process.apparmorProfile", &process->apparmor_profile,
				      init->apparmor_profile);
	}
	if (init->selinux_label && !text_equal(process->selinux_label, init->selinux_label) &&
	    is_loose_context(process->selinux_label))
		replace_label(h, "process.selinuxLabel", &process->selinux_label,
			      init->selinux_label);
	return 0;
}

int labels_claim(const struct runtime *rt, const char *id, const struct preparation *prep,
		 struct error *err)
{
	if (!prep->own_level)
		return 0;

	AUTO_FD int dir_fd = file_open_private_dir(rt->shared_dir, err);
	if (dir_fd < 0)
		return dir_fd;
	if (symlink(claimant(rt, id), claim_path(rt, prep->own_level)) < 0)
		return error_sys(err, "reserve the SELinux level %s", prep->own_level);
	return 0;
}

void labels_release(const struct runtime *rt, const char *id, const struct oci_config *config)
{
	char owner[PATH_MAX + 1] = "";

	if (!config->process || !config->process->selinux_label)
		return;
	const char *path = claim_path(rt, selinux_level(config->process->selinux_label));
	if (readlink(path, owner, PATH_MAX) > 0 && text_equal(owner, claimant(rt, id)))
		unlink(path);
}

#include "kernel/creds.h"

#include <ctype.h>
#include <grp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/text.h"
#include "kernel/namespace.h"

static void raise_all(cap_t caps, cap_flag_t set, uint64_t bits)
{
	for (cap_value_t cap = 0; cap < 64; cap++)
		if (bits & CAP_BIT(cap))
			cap_set_flag(caps, set, 1, &cap, CAP_SET);
}

static int set_caps(uint64_t permitted, uint64_t effective, uint64_t inheritable, struct error *err)
{
	cap_t caps = cap_init();
	if (!caps)
		return error_sys(err, "set capabilities");

	raise_all(caps, CAP_PERMITTED, permitted);
	raise_all(caps, CAP_EFFECTIVE, effective);
	raise_all(caps, CAP_INHERITABLE, inheritable);
	int result = cap_set_proc(caps) < 0 ? error_sys(err, "set capabilities") : 0;
	cap_free(caps);
	return result;
}

static uint64_t raised_in(cap_t caps, cap_flag_t set)
{
	uint64_t bits = 0;

	for (cap_value_t cap = 0; cap < cap_max_bits(); cap++) {
		cap_flag_value_t value = CAP_CLEAR;
		cap_get_flag(caps, cap, set, &value);
		bits |= value == CAP_SET ? CAP_BIT(cap) : 0;
	}
	return bits;
}

/* Reads the caller's permitted, effective and inheritable sets.  Returns false with errno set. */
static bool get_caps(struct creds *creds)
{
	cap_t caps = cap_get_proc();
	if (!caps)
		return false;

	creds->permitted = raised_in(caps, CAP_PERMITTED);
	creds->effective = raised_in(caps, CAP_EFFECTIVE);
	creds->inheritable = raised_in(caps, CAP_INHERITABLE);
	cap_free(caps);
	return true;
}

static int set_ids(const struct creds *creds, struct error *err)
{
	/*
	 * A user namespace made without privilege refuses setgroups() with EPERM, even to its own
	 * root.  That is accepted if no additional group was asked for.
	 */
	bool no_extra_groups = creds->group_count == 0 ||
			       (creds->group_count == 1 && creds->groups[0] == creds->gid);
	if (setgroups(creds->group_count, creds->groups) < 0 &&
	    !(errno == EPERM && no_extra_groups))
		return error_sys(err, "set the additional groups");

	if (setresgid(creds->gid, creds->gid, creds->gid) == 0 &&
	    setresuid(creds->uid, creds->uid, creds->uid) == 0)
		return 0;
	if (errno == EINVAL)
		return error_set(err, EINVAL, "user %u:%u is not mapped in the user namespace",
				 creds->uid, creds->gid);
	return error_sys(err, "become user %u:%u", creds->uid, creds->gid);
}

/*
 * Drops capabilities until the kernel rejects the number.  cap_max_bits() is not trusted as the
 * bound, since it comes out too low if its own probe fails.
 */
static int drop_bounding(uint64_t kept, struct error *err)
{
	for (cap_value_t cap = 0; cap < 64; cap++) {
		if (kept & CAP_BIT(cap) || prctl(PR_CAPBSET_DROP, cap, 0, 0, 0) == 0)
			continue;
		if (errno == EINVAL && cap >= cap_max_bits())
			break; /* past the last capability of this kernel */
		return error_sys(err, "drop capability %d", cap);
	}
	return 0;
}

int creds_switch(const struct creds *creds, uint64_t reserve, struct error *err)
{
	/* Each step uses a privilege that a later one takes away. */
	TRY(drop_bounding(creds->bounding, err));
	if (prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0)
		return error_sys(err, "keep capabilities");
	TRY(set_ids(creds, err));
	TRY(set_caps(creds->permitted | reserve, creds->effective, creds->inheritable, err));

	if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) < 0)
		return error_sys(err, "clear the ambient capabilities");
	for (cap_value_t cap = 0; cap < cap_max_bits(); cap++)
		if (creds->ambient & CAP_BIT(cap) && cap_set_ambient(cap, CAP_SET) < 0)
			return error_sys(err, "raise ambient capability %d", cap);
	return 0;
}

int creds_set_caps(const struct creds *creds, uint64_t extra, struct error *err)
{
	return set_caps(creds->permitted | extra, creds->effective | extra, creds->inheritable,
			err);
}

int creds_become_root(struct error *err)
{
	/* EINVAL: id 0 is not mapped.  The caller has every capability in the namespace anyway. */
	if ((setresgid(0, 0, 0) < 0 && errno != EINVAL) ||
	    (setresuid(0, 0, 0) < 0 && errno != EINVAL))
		return error_sys(err, "become root of the user namespace");
	return 0;
}

int creds_set_fs_ids(uid_t uid, gid_t gid, struct error *err)
{
	errno = EPERM; /* the calls set none */
	setfsgid(gid);
	setfsuid(uid);
	if ((gid_t)setfsgid((gid_t)-1) != gid || (uid_t)setfsuid((uid_t)-1) != uid)
		return error_sys(err, "use files as %u:%u", uid, gid);
	return 0;
}

int creds_act_as_owner(const struct stat *file, struct error *err)
{
	struct error failure;

	if (creds_set_fs_ids(file->st_uid, file->st_gid, &failure) == 0 || geteuid() != 0 ||
	    namespace_in_user())
		return 0;
	*err = failure;
	return error_add(err, "the runtime needs CAP_SETUID and CAP_SETGID");
}

int creds_act_as(uid_t uid, struct creds_saved *saved, struct error *err)
{
	*saved = (struct creds_saved){ .parent = getppid() };
	saved->dumpable = prctl(PR_GET_DUMPABLE, 0, 0, 0, 0);
	if (saved->dumpable < 0 || prctl(PR_GET_PDEATHSIG, &saved->death_signal, 0, 0, 0) < 0 ||
	    !get_caps(&saved->caps) || setresuid((uid_t)-1, uid, uid) < 0)
		return error_sys(err, "act as user %u", uid);
	TRY(creds_set_fs_ids(0, getegid(), err));
	return creds_set_caps(&saved->caps, 0 /* extra */, err);
}

int creds_restore(const struct creds_saved *saved, struct error *err)
{
	if (geteuid() == 0)
		return 0;
	if (setresuid((uid_t)-1, 0, 0) < 0 ||
	    prctl(PR_SET_DUMPABLE, saved->dumpable == 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_PDEATHSIG, saved->death_signal, 0, 0, 0) < 0)
		return error_sys(err, "act as root again");
	if (saved->death_signal && getppid() != saved->parent) /* it died in between */
		raise(saved->death_signal);
	return creds_set_caps(&saved->caps, 0 /* extra */, err);
}

uint64_t creds_known_caps(void)
{
	return CAP_BIT(cap_max_bits()) - 1;
}

uint64_t creds_held_caps(void)
{
	struct creds held = { 0 };

	get_caps(&held);
	return held.permitted;
}

uint64_t creds_cap_bit(const char *name)
{
	static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_";
	cap_value_t cap = 0;

	/* libcap would also take a number, or a name with something after it. */
	if (name[strspn(name, letters)] || cap_from_name(name, &cap) < 0)
		return 0;
	return CAP_BIT(cap);
}

const char *creds_cap_name(struct arena *arena, int cap)
{
	char *lower = cap_to_name(cap);
	char *name = arena_printf(arena, "%s", lower ?: "?");

	cap_free(lower);
	for (char *at = name; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return name;
}

const char *creds_cap_names(struct arena *arena, uint64_t bits)
{
	LIST(const char *) names = { 0 };

	for (int cap = 0; cap < 64; cap++)
		if (bits & CAP_BIT(cap))
			*LIST_PUSH(arena, &names) = creds_cap_name(arena, cap);
	return bits ? text_join(arena, names.items, names.count, " ") : "none";
}

/*
 * Bounds a container's part of the kernel's quotas that no cgroup covers, and that it would
 * otherwise share with the host.  A value that the bundle sets is kept.
 */
#include <sys/resource.h>

#include "base/text.h"
#include "policy/internal.h"

/* All containers draw on one pool, of 3072 pseudoterminals by default. */
#define MAX_TERMINALS "128"

static const char rule[] = "a quota that the host shares";

/*
 * Adds an rlimit of half the host's.  The kernel counts these resources for each user, but compares
 * the count with the limit of the process that asks.  The other half thus stays free for the host's
 * processes of the same user.
 */
static void take_half(struct hardener *h, struct oci_process *process, uint32_t type,
		      uint64_t host_limit)
{
	uint64_t half = host_limit / 2;

	if (host_limit == RLIM_INFINITY)
		return;
	LIST_EACH(limit, process->rlimits)
		if (limit->type == type)
			return;
	*LIST_PUSH(h->arena, &process->rlimits) = (struct oci_rlimit){ type, half, half };
	harden_record_change(h,
			     arena_printf(h->arena, "process.rlimits[%s]",
					  named_value_name(oci_rlimit_names, type)),
			     "unset", arena_printf(h->arena, "%ju", (uintmax_t)half), rule);
}

void harden_user_quotas(struct hardener *h, struct oci_process *process)
{
	take_half(h, process, RLIMIT_SIGPENDING, h->host->max_signals);
	take_half(h, process, RLIMIT_MSGQUEUE, h->host->max_queue_bytes);
}

static bool limits_terminals(struct arena *arena, const struct oci_mount *mount)
{
	string_list words = oci_mount_words(arena, &mount->options);

	LIST_EACH(word, words)
		if (text_starts(*word, "max="))
			return true;
	return false;
}

void harden_terminals(struct hardener *h, struct oci_config *config)
{
	LIST_EACH(mount, config->mounts) {
		if (!text_equal(mount->type, "devpts") || oci_mount_is_bind(mount) ||
		    limits_terminals(h->arena, mount))
			continue;
		*LIST_PUSH(h->arena, &mount->options) = "max=" MAX_TERMINALS;
		harden_record_change(h, arena_printf(h->arena, "mounts[%s]", mount->destination),
				     "no limit", MAX_TERMINALS " terminals", rule);
	}
}

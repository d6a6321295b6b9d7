/* Plans a sandbox in which others can be nested, or one that is nested: see struct plan_nest. */
#include "plan/internal.h"

/* Returns a line that maps the ids from `first` up to `end` to themselves, or "" for no ids. */
static const char *same_ids(struct arena *arena, uint32_t first, uint32_t end)
{
	return first < end ? arena_printf(arena, "%u %u %u\n", first, first, end - first) : "";
}

/* A nested user namespace can map only ids that its parent maps. */
static void plan_outer(const struct planner *p)
{
	const struct oci_id_mapping *own = p->config->os.uid_mappings.items;
	const struct id_span *ids = &p->options->nested_ids;
	struct creds *creds = &p->plan->process.creds;

	p->plan->map.uids = p->plan->map.gids = arena_printf(
		p->arena, "%s%s%s", p->plan->map.uids, same_ids(p->arena, ids->first, own->host_id),
		same_ids(p->arena, own->host_id + own->size, ids->end));

	/* The workload must not take any of those ids, which belong to other containers. */
	uint64_t kept = ~(CAP_BIT(CAP_SETUID) | CAP_BIT(CAP_SETGID));
	creds->bounding &= kept;
	creds->permitted &= kept;
	creds->effective &= kept;

	/* With no_new_privs, a child could not change to the nested sandbox's AppArmor profile. */
	if (p->plan->process.labels.apparmor)
		p->plan->process.no_new_privs = false;
}

/* The sandboxes in one outer sandbox have the same owner, and so share that user's quotas. */
static void plan_inner(const struct planner *p)
{
	p->plan->nest = p->options->nest;
	p->plan->userns_owner = p->options->nest->uid;
	p->plan->limit_inotify = true;
	p->plan->rootfs.borrowed = p->options->borrowed;
}

int plan_nesting(const struct planner *p, struct error *err)
{
	if (!p->options->nest && !p->options->nested_ids.end)
		return 0;
	if (!p->options->owns_id_range)
		return error_set(err, ENOTSUP, "only sandboxes that root starts can be nested");
	if (p->plan->process.labels.selinux)
		return error_set(err, ENOTSUP,
				 "a forked process cannot take a sandbox's SELinux label");
	if (p->options->nest)
		plan_inner(p);
	else
		plan_outer(p);
	return 0;
}

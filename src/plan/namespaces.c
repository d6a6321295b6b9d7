/* Plans the container's namespaces, and the settings that belong to a namespace. */
#include <inttypes.h>
#include <limits.h>
#include <linux/sched.h>
#include <net/if.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/internal.h"

enum { MAX_ID_RANGES = 340 }; /* the kernel's limit */

/* The sysctls that belong to a namespace.  Any other would change the whole host. */
static const struct {
	const char *prefix;
	uint32_t type;
} namespaced_sysctls[] = {
	{ "sys/net/", CLONE_NEWNET },
	{ "sys/fs/mqueue/", CLONE_NEWIPC },
	{ "sys/kernel/msg", CLONE_NEWIPC },
	{ "sys/kernel/sem", CLONE_NEWIPC },
	{ "sys/kernel/shm", CLONE_NEWIPC },
	{ "sys/kernel/domainname", CLONE_NEWUTS },
	{ "sys/kernel/hostname", CLONE_NEWUTS },
	{ "sys/user/", CLONE_NEWUSER },
};

/*
 * Fails unless the container has a namespace of `type`, without which `field` would change the
 * host.
 */
static int require_namespace(const struct planner *p, uint32_t type, const char *field,
			     struct error *err)
{
	if ((p->plan->created | p->plan->joined) & type)
		return 0;
	return error_set(err, EINVAL,
			 "%s would change the host; add a \"%s\" entry to linux.namespaces", field,
			 named_value_name(oci_namespace_names, type));
}

static int format_id_map(struct arena *arena, const oci_id_mappings *mappings, const char **lines,
			 struct error *err)
{
	if (mappings->count > MAX_ID_RANGES)
		return error_set(err, E2BIG, "an id map has at most %d ranges", MAX_ID_RANGES);
	*lines = "";
	LIST_EACH(range, *mappings)
		*lines = arena_printf(arena, "%s%u %u %u\n", *lines, range->container_id,
				      range->host_id, range->size);
	return 0;
}

int plan_id_mappings(struct arena *arena, const oci_id_mappings *uids, const oci_id_mappings *gids,
		     struct idmap *map, struct error *err)
{
	TRY(format_id_map(arena, uids, &map->uids, err));
	return format_id_map(arena, gids, &map->gids, err);
}

static int plan_user_namespace(const struct planner *p, struct error *err)
{
	const struct oci_linux *os = &p->config->os;

	if (!oci_find_namespace(p->config, CLONE_NEWUSER) &&
	    (os->uid_mappings.count || os->gid_mappings.count))
		return error_set(err, EINVAL,
				 "linux.uidMappings and gidMappings need a \"user\" entry in "
				 "linux.namespaces");
	if (!(p->plan->created & CLONE_NEWUSER))
		return 0;
	if (!os->uid_mappings.count || !os->gid_mappings.count)
		return error_set(err, EINVAL,
				 "a new user namespace needs linux.uidMappings and gidMappings");

	/*
	 * The kernel charges a user namespace's inotify objects, signals and message queues to its
	 * owner as well.  The owner has every capability in it, so only a uid that nobody else has
	 * can take the runtime's place.
	 */
	if (p->options->owns_id_range)
		p->plan->userns_owner = os->uid_mappings.items[0].host_id;
	else
		p->plan->limit_inotify = p->profile->hardened;
	return plan_id_mappings(p->arena, &os->uid_mappings, &os->gid_mappings, &p->plan->map, err);
}

static int plan_time_offsets(const struct planner *p, struct error *err)
{
	LIST_EACH(offset, p->config->os.time_offsets) {
		if (!(p->plan->created & CLONE_NEWTIME))
			return error_set(
				err, EINVAL,
				"linux.timeOffsets needs a \"time\" entry without a path in "
				"linux.namespaces");
		p->plan->time_offsets =
			arena_printf(p->arena, "%s%s %" PRId64 " %u\n", p->plan->time_offsets ?: "",
				     offset->key, offset->secs, offset->nanosecs);
	}
	return 0;
}

static int plan_uts_name(const struct planner *p, const char *field, const char *name,
			 const char **out, struct error *err)
{
	*out = name;
	if (name && strlen(name) > HOST_NAME_MAX)
		return error_set(err, EINVAL, "%s is longer than %d bytes", field, HOST_NAME_MAX);
	return name ? require_namespace(p, CLONE_NEWUTS, field, err) : 0;
}

/*
 * Returns a sysctl's path below /proc.  As in sysctl(8), in a key that is separated by dots, a
 * slash stands for a dot in an interface's name.
 */
static const char *sysctl_path(struct arena *arena, const char *key)
{
	char *path = arena_printf(arena, "sys/%s", key);

	if (key[strcspn(key, "./")] == '.')
		for (char *at = path + strlen("sys/"); (at = strpbrk(at, "./")); at++)
			*at = *at == '.' ? '/' : '.';
	return path;
}

static int plan_sysctl(const struct planner *p, const struct pair *sysctl, struct error *err)
{
	const char *field = arena_printf(p->arena, "linux.sysctl.%.200s", sysctl->key);
	const char *path = sysctl_path(p->arena, sysctl->key);

	ARRAY_EACH(known, namespaced_sysctls) {
		if (text_starts(path, known->prefix) && !path_has_dotdot(path)) {
			*LIST_PUSH(p->arena, &p->plan->sysctls) =
				(struct pair){ path, sysctl->value };
			return require_namespace(p, known->type, field, err);
		}
	}
	return error_set(err, EINVAL, "%s belongs to no namespace, so set it on the host", field);
}

static int plan_net_device(const struct planner *p, const struct oci_net_device *device,
			   struct error *err)
{
	struct pair names = { device->key, device->name ?: device->key };

	if (!*names.key || strlen(names.key) >= IFNAMSIZ || strlen(names.value) >= IFNAMSIZ)
		return error_set(err, EINVAL, "linux.netDevices.%.64s: a name is 1 to %d bytes",
				 device->key, IFNAMSIZ - 1);
	*LIST_PUSH(p->arena, &p->plan->net_devices) = names;
	return require_namespace(p, CLONE_NEWNET, "linux.netDevices", err);
}

int plan_namespaces(const struct planner *p, struct error *err)
{
	const struct oci_config *config = p->config;
	struct plan *plan = p->plan;

	LIST_EACH(ns, config->os.namespaces) {
		if (!ns->path)
			plan->created |= ns->type;
		else if (!(p->options->own_namespaces & ns->type))
			plan->joined |= ns->type;
	}

	TRY(plan_user_namespace(p, err));
	TRY(plan_time_offsets(p, err));
	TRY(plan_uts_name(p, "hostname", config->hostname, &plan->hostname, err));
	TRY(plan_uts_name(p, "domainname", config->domainname, &plan->domainname, err));
	LIST_EACH(sysctl, config->os.sysctl)
		TRY(plan_sysctl(p, sysctl, err));
	LIST_EACH(device, config->os.net_devices)
		TRY(plan_net_device(p, device, err));
	return 0;
}

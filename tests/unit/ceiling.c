#include "ceiling.h"

#include <linux/sched.h>
#include <math.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/path.h"
#include "seccomp/notify.h"

static bool is_limited(const struct profile *profile, enum limit kind)
{
	return profile->limits.of[kind] || profile->max_limits.of[kind];
}

/* No limit at all is INFINITY. */
static bool exceeds(const struct profile *profile, enum limit kind, long double value)
{
	uint64_t max = profile->max_limits.of[kind];

	return (max && value > max) || (is_limited(profile, kind) && value == INFINITY);
}

static bool refuses(const struct plan_process *process, const char *name)
{
	struct seccomp_data call = { seccomp_syscall_resolve_name(name), seccomp_arch_native() };

	ARRAY_EACH(filter, process->filters)
		if (filter->length && filter_run(filter, &call) != SECCOMP_RET_ALLOW)
			return true;
	return false;
}

static bool has_priority(const struct plan_process *process)
{
	const struct tuning_scheduler *scheduler = process->scheduler;

	LIST_EACH(limit, process->rlimits)
		if ((limit->resource == RLIMIT_RTPRIO || limit->resource == RLIMIT_NICE) &&
		    limit->value.rlim_max)
			return true;
	if (scheduler && (scheduler->nice < 0 || scheduler->policy == SCHED_FIFO ||
			  scheduler->policy == SCHED_RR || scheduler->policy == SCHED_DEADLINE))
		return true;
	return text_starts(process->oom_score_adj ?: "", "-") ||
	       process->io_class == OCI_IO_REALTIME;
}

const char *ceiling_of_process(const struct profile *profile, const struct plan_process *process)
{
	const struct creds *creds = &process->creds;
	long double files = INFINITY;

	LIST_EACH(limit, process->rlimits)
		if (limit->resource == RLIMIT_NOFILE)
			files = limit->value.rlim_max;
	if (exceeds(profile, LIMIT_FILES, files))
		return "files";
	if ((profile->tenant_controls & TENANT_CORES && !process->core_scheduling) ||
	    (profile->tenant_controls & TENANT_SPECULATION && !process->limit_speculation))
		return "tenant controls";
	if (!profile->hardened)
		return NULL;

	if ((creds->bounding | creds->permitted | creds->effective | creds->inheritable |
	     creds->ambient) &
	    ~profile->capabilities)
		return "capabilities";
	if (!process->no_new_privs || !process->disable_ksm)
		return "the process's flags";
	if (!refuses(process, "mount") || (process->filters[0].flags | process->filters[1].flags) &
						  SECCOMP_FILTER_FLAG_SPEC_ALLOW)
		return "seccomp";
	return has_priority(process) ? "priority" : NULL;
}

static const char *namespaces_above(const struct profile *profile, const struct oci_config *config,
				    const struct plan *plan)
{
	uint32_t needed = 0;

	if (profile->hardened)
		needed = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
			 CLONE_NEWCGROUP | CLONE_NEWNET;
	needed |= profile->tenant_controls & TENANT_USERS ? CLONE_NEWUSER : 0;
	needed |= profile->tenant_controls & TENANT_CLOCKS ? CLONE_NEWTIME : 0;
	if (needed & ~(plan->created | plan->joined) ||
	    (profile->hardened && plan->joined & CLONE_NEWNS))
		return "namespaces";
	if (!profile->sealed_network)
		return NULL;

	const struct oci_namespace *network = oci_find_namespace(config, CLONE_NEWNET);
	if (!plan->sealed_network || plan->net_devices.count || !network ||
	    (network->path && !text_equal(network->path, "/ns/sealed")) ||
	    (plan->gateway && !egress_allows_any(&profile->egress)))
		return "the network";
	return NULL;
}

static bool is_standard(long major, long minor)
{
	return text_has_word("1:3 1:5 1:7 1:8 1:9 5:0 5:2", FORMAT("%ld:%ld", major, minor)) ||
	       major == 136;
}

static const char *devices_above(const struct plan *plan)
{
	LIST_EACH(rule, plan->device_rules)
		if (rule->allow &&
		    (rule->type != DEVICE_CHAR || !is_standard(rule->major, rule->minor)))
			return "device rules";
	LIST_EACH(device, plan->rootfs.devices)
		if (!S_ISFIFO(device->mode) &&
		    !(S_ISCHR(device->mode) &&
		      is_standard(major(device->number), minor(device->number))))
			return "devices";
	return plan->filter_devices ? NULL : "the device filter";
}

/* Of the imagined host. */
static bool is_forbidden(const char *path)
{
	static const char *const paths[] = { "/",    "/mnt/host",  "/proc",       "/proc/1",
					     "/dev", "/dev/pts",   "/run",        "/run/docker",
					     "/var", "/var/state", "/docker.sock" };

	ARRAY_EACH(known, paths)
		if (text_equal(*known, path))
			return true;
	return path_within(path, "/var/state/sbx") || text_starts(path, "/link/");
}

static bool is_unsafe_bind(const struct plan_mount *mount)
{
	const uint64_t guards = MOUNT_ATTR_RDONLY | MOUNT_INERT | MOUNT_ATTR_NOSYMFOLLOW;
	bool shows_sys =
		path_within(mount->source, "/sys") || text_equal(mount->source, "/mnt/cgroup");

	return is_forbidden(mount->source) || text_equal(mount->source, "/dev/kvm") ||
	       text_equal(mount->source, "/dev/ram3") ||
	       (shows_sys && !(mount->attrs.set & mount->tree_attrs.set & MOUNT_ATTR_RDONLY)) ||
	       (mount->attrs.clear | mount->tree_attrs.clear) & guards ||
	       (path_within(mount->source, "/sys") &&
		mount->propagation != (MS_PRIVATE | MS_REC)) ||
	       (mount->from_host && !mount->idmap);
}

static bool is_unsafe_filesystem(const struct profile *profile, const struct plan_mount *mount)
{
	bool read_only = mount->attrs.set & MOUNT_ATTR_RDONLY;

	if (mount->kind == PLAN_CGROUPS)
		return !read_only;
	if (text_equal(mount->type, "proc"))
		return !text_equal(mount->destination, "/proc") ||
		       !(read_only || profile->allow & FILTER_PTRACE);
	if (text_equal(mount->type, "sysfs"))
		return !text_equal(mount->destination, "/sys") || !read_only;
	return mount->kind == PLAN_REMOUNT || !text_has_word("tmpfs devpts mqueue", mount->type);
}

static bool lists(const string_list *paths, const char *wanted)
{
	LIST_EACH(path, *paths)
		if (text_equal(*path, wanted))
			return true;
	return false;
}

static const char *view_above(const struct profile *profile, const struct plan_rootfs *rootfs)
{
	bool has_dev = false;

	LIST_EACH(mount, rootfs->mounts) {
		has_dev |= text_equal(mount->destination, "/dev");
		if (mount->kind == PLAN_BIND ? is_unsafe_bind(mount) :
					       is_unsafe_filesystem(profile, mount))
			return FORMAT("the mount on %s", mount->destination);
	}
	if (is_forbidden(rootfs->path) || !rootfs->checked_paths || !rootfs->pivot ||
	    rootfs->propagation & MS_SHARED)
		return "the root";
	if (!lists(&rootfs->masked_paths, "/proc/kcore") ||
	    !lists(&rootfs->masked_paths, "/sys/firmware") ||
	    !lists(&rootfs->readonly_paths, "/proc/sys") ||
	    !lists(&rootfs->readonly_paths, "/proc/sysrq-trigger"))
		return "masks";
	return has_dev ? NULL : "the image's /dev";
}

/* As tmpfs reads its options.  What it would refuse leaves no mount, and so counts as 0. */
static long double tmpfs_value(const string_list *options, const char *prefix)
{
	long double value = INFINITY;

	LIST_EACH(option, *options) {
		bool blocks = text_equal(prefix, "size=") && text_starts(*option, "nr_blocks=");
		char *end;

		if (!blocks && !text_starts(*option, prefix))
			continue;
		value = strtoull(strchr(*option, '=') + 1, &end, 0);
		const char *units = "kmgtpe", *unit = *end ? strchr(units, *end | ' ') : NULL;
		end += unit != NULL;
		value *= (unit ? powl(1024, unit - units + 1) : 1) * (blocks ? 4096 : 1);
		if (*end && *end != '%')
			return 0;
		if (*end || !value)
			value = INFINITY;
	}
	return value;
}

static bool is_too_large(const struct profile *profile, const string_list *options)
{
	return exceeds(profile, LIMIT_DISK, tmpfs_value(options, "size=")) ||
	       exceeds(profile, LIMIT_INODES, tmpfs_value(options, "nr_inodes="));
}

static const char *storage_above(const struct profile *profile, const struct plan_rootfs *rootfs)
{
	bool protected = profile->root != ROOT_AS_ASKED || is_limited(profile, LIMIT_DISK) ||
			 is_limited(profile, LIMIT_INODES);

	if (!rootfs->readonly &&
	    (profile->root == ROOT_READ_ONLY || (protected && !rootfs->overlay)))
		return "a writable root";
	LIST_EACH(mount, rootfs->mounts)
		if (mount->kind == PLAN_FILESYSTEM && text_equal(mount->type, "tmpfs") &&
		    is_too_large(profile, &mount->data))
			return FORMAT("the size of %s", mount->destination);
	return is_too_large(profile, &rootfs->disk_options) ? "the size of the root" : NULL;
}

const char *ceiling_of_container(const struct profile *profile, const struct oci_config *config,
				 const struct plan *plan)
{
	const char *above = ceiling_of_process(profile, &plan->process)     ?:
				    namespaces_above(profile, config, plan) ?:
				    storage_above(profile, &plan->rootfs);

	if (above || !profile->hardened)
		return above;
	return devices_above(plan) ?: view_above(profile, &plan->rootfs);
}

/* What follows `prefix` in the last such value of a file, or "". */
static const char *last_text(const cgroup_settings *written, const char *file, const char *prefix)
{
	const char *text = "";

	LIST_EACH(setting, *written)
		if (text_equal(setting->file, file) && text_starts(setting->value, prefix))
			text = setting->value + strlen(prefix);
	return text;
}

static long double last(const cgroup_settings *written, const char *file, const char *prefix)
{
	const char *text = last_text(written, file, prefix);

	return *text >= '0' && *text <= '9' ? strtold(text, NULL) : INFINITY;
}

static long double cpus_of(const cgroup_settings *written)
{
	long double period = last(written, "cpu.cfs_period_us", "");
	const char *v2_period = strchr(last_text(written, "cpu.max", ""), ' ');

	if (v2_period)
		return last(written, "cpu.max", "") * 1000 / strtold(v2_period, NULL);
	return last(written, "cpu.cfs_quota_us", "") * 1000 / (period == INFINITY ? 1e5L : period);
}

static const char *rates_above(const struct profile *profile, const cgroup_settings *written)
{
	static const struct {
		enum limit kind;
		const char *key, *v1_file;
	} rates[] = {
		{ LIMIT_DISK_BANDWIDTH, "rbps", "blkio.throttle.read_bps_device" },
		{ LIMIT_DISK_BANDWIDTH, "wbps", "blkio.throttle.write_bps_device" },
		{ LIMIT_DISK_IOPS, "riops", "blkio.throttle.read_iops_device" },
		{ LIMIT_DISK_IOPS, "wiops", "blkio.throttle.write_iops_device" },
	};

	LIST_EACH(disk, imagined_host.disks) {
		const char *name = FORMAT("%u:%u ", disk->major, disk->minor);

		ARRAY_EACH(rate, rates) {
			long double value =
				fminl(last(written, "io.max", FORMAT("%s%s=", name, rate->key)),
				      last(written, rate->v1_file, name));
			if (exceeds(profile, rate->kind, value ?: INFINITY))
				return rate->key;
		}
	}
	return NULL;
}

const char *ceiling_of_cpus(const struct profile *profile, const cgroup_settings *written)
{
	return exceeds(profile, LIMIT_CPUS, cpus_of(written)) ? "cpus" : NULL;
}

const char *ceiling_of_cgroup(const struct profile *profile, const cgroup_settings *written)
{
	long double memory =
		fminl(last(written, "memory.max", "") + last(written, "memory.swap.max", ""),
		      last(written, "memory.memsw.limit_in_bytes", ""));

	if (exceeds(profile, LIMIT_MEMORY, memory))
		return "memory";
	if (exceeds(profile, LIMIT_PIDS, last(written, "pids.max", "")))
		return "pids";
	LIST_EACH(setting, *written)
		if (profile->hardened &&
		    text_has_word("memory.min memory.oom_control cpu.rt_runtime_us cpu.uclamp.min "
				  "cpuset.cpus.partition io.latency io.prio.class",
				  setting->file))
			return setting->file;
	return ceiling_of_cpus(profile, written) ?: rates_above(profile, written);
}

const char *ceiling_of_profile(const struct profile *base, const struct profile *profile)
{
	struct profile rest = *profile;

	for (enum limit kind = 0; kind < LIMIT_KINDS; kind++) {
		uint64_t most = base->max_limits.of[kind], usual = profile_limit(base, kind, 0);

		if (profile->max_limits.of[kind] - 1 > most - 1 ||
		    profile_limit(profile, kind, 0) - 1 > usual - 1) /* none wraps to the top */
			return limit_name(kind);
	}
	if (profile->isolation != base->isolation && base->isolation != ISOLATION_PROCESS &&
	    !(base->isolation == ISOLATION_GVISOR && profile->isolation == ISOLATION_MICROVM))
		return "isolation";
	rest.isolation = base->isolation;
	rest.max_limits = base->max_limits;
	return text_equal(encode(&profile_schema, &rest), encode(&profile_schema, base)) ?
		       NULL :
		       "the rest of the profile";
}

/*
 * Runs the steps of hardening, which lowers a config to what its profile allows, and hardens
 * namespaces, devices and the view of /proc and /sys.
 */
#include "policy/harden.h"

#include <linux/mount.h>
#include <linux/sched.h>
#include <linux/seccomp.h>

#include "base/text.h"
#include "kernel/creds.h"
#include "policy/devices.h"
#include "policy/internal.h"

static const uint32_t required_namespaces[] = {
	CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWNET, CLONE_NEWCGROUP,
};

/*
 * These paths are hidden: their details of the kernel and hardware help exploits and side channels.
 */
static const char *const standard_masks[] = {
	"/proc/acpi",
	"/proc/asound",
	"/proc/cmdline",
	"/proc/diskstats",
	"/proc/interrupts",
	"/proc/kallsyms",
	"/proc/kcore",
	"/proc/keys",
	"/proc/latency_stats",
	"/proc/modules",
	"/proc/sched_debug",
	"/proc/scsi",
	"/proc/slabinfo",
	"/proc/timer_list",
	"/proc/timer_stats",
	"/sys/class/hwmon",
	"/sys/devices/virtual/dmi",
	"/sys/devices/virtual/powercap",
	"/sys/firmware",
};

/* These paths are made read-only: root can write to many files in them without any capability. */
static const char *const standard_readonly[] = {
	"/proc/bus", "/proc/driver", "/proc/dynamic_debug", "/proc/fs",
	"/proc/irq", "/proc/sys",    "/proc/sysrq-trigger",
};

static void use_new_namespace(struct hardener *h, struct oci_config *config, uint32_t type,
			      const char *rule)
{
	struct oci_namespace *ns = oci_find_namespace(config, type);
	const char *name = named_value_name(oci_namespace_names, type);

	harden_record_change(h, arena_printf(h->arena, "linux.namespaces[%s]", name),
			     ns ? ns->path : "the host's", "a new one", rule);
	if (!ns)
		ns = LIST_PUSH(h->arena, &config->os.namespaces);
	*ns = (struct oci_namespace){ .type = type };
}

static void harden_namespaces(struct hardener *h, const struct bundle_facts *facts,
			      struct oci_config *config)
{
	ARRAY_EACH(type, required_namespaces) {
		const struct oci_namespace *ns = oci_find_namespace(config, *type);

		if (!ns || (ns->path && facts->host_namespaces & *type))
			use_new_namespace(h, config, *type, "no namespace of the host's");
		else if (ns->path && *type == CLONE_NEWNS)
			use_new_namespace(h, config, *type, "only mounts that were checked");
	}
}

static void seal_network(struct hardener *h, const struct bundle_facts *facts,
			 struct oci_config *config)
{
	const struct oci_namespace *ns = oci_find_namespace(config, CLONE_NEWNET);

	if (!ns || (ns->path && !facts->sealed_sibling))
		use_new_namespace(h, config, CLONE_NEWNET, "loopback only");
	LIST_EACH(device, config->os.net_devices)
		harden_record_change(h, "linux.netDevices", device->key, "left on the host",
				     "loopback only");
	config->os.net_devices.count = 0;
}

static bool may_bind_low_ports(const struct oci_process *process)
{
	if (process && process->capabilities)
		LIST_EACH(name, process->capabilities->effective)
			if (creds_cap_bit(*name) == CAP_BIT(CAP_NET_BIND_SERVICE))
				return true;
	return false;
}

/*
 * Lets any process bind ports below 1024, in place of the CAP_NET_BIND_SERVICE that hardening
 * removed.  Nothing outside can connect to a sealed network, so a low port there implies no trust.
 */
static void open_low_ports(struct hardener *h, struct oci_config *config)
{
	static const char key[] = "net.ipv4.ip_unprivileged_port_start";

	if (oci_find_namespace(config, CLONE_NEWNET)->path)
		return; /* a pod's namespace, which its first container has set up */
	/* Keep the config's own value.  Match the last part, as a key may use dots or slashes. */
	LIST_EACH(sysctl, config->os.sysctl)
		if (strstr(sysctl->key, strrchr(key, '.') + 1))
			return;
	*LIST_PUSH(h->arena, &config->os.sysctl) = (struct pair){ key, "0" };
	harden_record_change(h, arena_printf(h->arena, "linux.sysctl[%s]", key), "unset", "0",
			     "servers on loopback need no capability");
}

static void harden_devices(struct hardener *h, struct oci_linux *os)
{
	string_list removed = { 0 };
	size_t kept = 0, allowing = 0;

	LIST_EACH(device, os->devices) {
		if (device->type == OCI_DEVICE_FIFO ||
		    (device->type == OCI_DEVICE_CHAR &&
		     device_is_standard(device->major, device->minor)))
			os->devices.items[kept++] = *device;
		else
			*LIST_PUSH(h->arena, &removed) = device->path;
	}
	os->devices.count = kept;
	if (removed.count)
		harden_record_change(h, "linux.devices",
				     text_join(h->arena, removed.items, removed.count, " "),
				     "removed", "standard devices only");

	/* The plan adds rules for the standard devices, and denies whatever no rule allows. */
	LIST_EACH(rule, os->resources.devices) {
		bool standard = rule->type == OCI_DEVICE_CHAR && rule->minor.set &&
				device_is_standard((uint32_t)rule->major.value,
						   (uint32_t)rule->minor.value);
		if (rule->allow && !standard)
			allowing++;
	}
	os->resources.devices.count = 0;
	if (allowing)
		harden_record_change(h, "linux.resources.devices",
				     arena_printf(h->arena, "%zu allowing other devices", allowing),
				     "removed", "standard devices only");
}

/* Appends to `paths` each of the `standard` paths that it lacks. */
static void add_paths(struct hardener *h, const char *field, string_list *paths,
		      const char *const *standard, size_t count, const char *rule)
{
	size_t before = paths->count;

	for (size_t i = 0; i < count; i++) {
		size_t at = 0;
		while (at < before && !text_equal(paths->items[at], standard[i]))
			at++;
		if (at == before)
			*LIST_PUSH(h->arena, paths) = standard[i];
	}
	if (paths->count > before)
		harden_record_change(h, field, arena_printf(h->arena, "%zu paths", before),
				     arena_printf(h->arena, "also %s",
						  text_join(h->arena, paths->items + before,
							    paths->count - before, " ")),
				     rule);
}

static void harden_linux(struct hardener *h, struct oci_linux *os)
{
	harden_devices(h, os);
	add_paths(h, "linux.maskedPaths", &os->masked_paths, standard_masks,
		  COUNT_OF(standard_masks), "the standard masks");
	add_paths(h, "linux.readonlyPaths", &os->readonly_paths, standard_readonly,
		  COUNT_OF(standard_readonly), "no writing to /proc or /sys");

	if (os->rootfs_propagation & MS_SHARED) {
		harden_record_change(h, "linux.rootfsPropagation", "shared", "rslave",
				     "no mount reaches the host");
		os->rootfs_propagation = MS_SLAVE | MS_REC;
	}
	if (os->seccomp && os->seccomp->flags & SECCOMP_FILTER_FLAG_SPEC_ALLOW) {
		harden_record_change(h, "linux.seccomp.flags", "SECCOMP_FILTER_FLAG_SPEC_ALLOW",
				     "removed", "the host's speculation controls stay");
		os->seccomp->flags &= ~(uint32_t)SECCOMP_FILTER_FLAG_SPEC_ALLOW;
	}
}

int harden_config(struct hardener *h, const struct bundle_facts *facts, struct oci_config *config,
		  struct error *err)
{
	bool had_low_ports = may_bind_low_ports(config->process);

	if (config->process)
		harden_process(h, config->process);
	if (h->profile->hardened) {
		/*
		 * Mounts come first, while the config still shows which namespaces it would share.
		 */
		TRY(harden_mounts(h, facts, config, err));
		harden_namespaces(h, facts, config);
		harden_linux(h, &config->os);
		harden_terminals(h, config);
	}
	if (h->profile->sealed_network)
		seal_network(h, facts, config);
	if (h->profile->sealed_network && had_low_ports && !may_bind_low_ports(config->process))
		open_low_ports(h, config);
	harden_tenants(h, facts, config);
	TRY(harden_storage(h, config, err));
	return harden_resources(h, &config->os.resources, err);
}

/*
 * The isolation level microvm.  Its runner, sbx-microvm, starts as root of the container around it
 * (the jail), because virtiofsd needs that.  It drops its capabilities and loads the system-call
 * allow-list before it starts QEMU: see cmd/sbx-microvm.
 */
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "isolation/internal.h"
#include "kernel/apparmor.h"
#include "microvm/layout.h"
#include "microvm/server.h"

/* Returns the path of a file in the directory that prepare-microvm fills. */
static const char *prepared_path(struct arena *arena, const char *name)
{
	const char *dir = getenv("SBX_MICROVM_DIR");
	return arena_printf(arena, "%s/%s", dir && *dir ? dir : "/var/lib/sbx-runtime/microvm",
			    name);
}

static bool has_kvm(struct arena *arena)
{
	return access(prepared_path(arena, MICROVM_KVM), F_OK) == 0;
}

/* Distributions keep virtiofsd off PATH, each in a directory of its choice. */
static int find_virtiofsd(struct arena *arena, const char **program, struct error *err)
{
	*program = level_find_program(arena, "virtiofsd",
				      "/usr/local/libexec:/usr/libexec:/usr/libexec/virtiofsd:"
				      "/usr/lib:/usr/lib/qemu");
	if (*program)
		return 0;
	return error_set(err, ENOENT, "virtiofsd is missing; install the package virtiofsd");
}

static int probe(struct arena *arena, const char **found, struct error *err)
{
	const char *kernel = prepared_path(arena, MICROVM_KERNEL);

#ifndef __x86_64__
	return error_set(err, ENOTSUP, "it runs on x86_64 only; use the level gvisor");
#endif
	if (access(MICROVM_QEMU, X_OK) < 0)
		return error_set(err, ENOENT,
				 "QEMU is missing; install the package qemu-system-x86");
	TRY(find_virtiofsd(arena, &(const char *){ NULL }, err));
	if (access(kernel, R_OK) < 0)
		return error_set(err, ENOENT, "%s is missing; run sbx-prepare-microvm", kernel);

	*found = arena_printf(
		arena, "QEMU %s, %s",
		has_kvm(arena) ?
			"with KVM" :
			"emulating the CPU, which is slow, as sbx-prepare-microvm found no KVM "
			"that works",
		microvm_saved_memory(arena, prepared_path(arena, "")) ?
			"from a saved VM" :
			"booting each time until sbx-prepare-microvm is run again");
	return 0;
}

/* The guest has a loopback of its own, and no IPv6 beyond that. */
static int check_rules(const struct egress *egress, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct egress_rules rules = { 0 };
	char text[ADDRESS_TEXT_SIZE];

	TRY(egress_compile(&arena, egress, &rules, err));
	LIST_EACH(rule, rules.list) {
		const struct address *first = &rule->prefix.first;

		if (!rule->deny && rule->kind == RULE_PREFIX &&
		    (address_family(first) == AF_INET6 || address_is_loopback(first)))
			return error_set(
				err, ENOTSUP,
				"a VM reaches no loopback or IPv6 address, such as %s; "
				"allow a name or another IPv4 address, or use another level",
				address_text(first, text));
	}
	return 0;
}

static int check_supported(const struct jail *jail, struct error *err)
{
	if (jail->host->rootless)
		return error_set(err, EPERM, "virtiofsd changes users, so it needs root");
	if (!jail->profile.sealed_network)
		return error_set(
			err, ENOTSUP,
			"a VM has a network of its own, so it cannot use the engine's network; "
			"use a profile that seals it, or another level");
	return check_rules(&jail->profile.egress, err);
}

static int add_mounts(struct jail *jail, struct error *err)
{
	struct arena *arena = jail->arena;
	const char *node = prepared_path(arena, MICROVM_KVM "/kvm");
	const char *virtiofsd;
	struct stat st;

	TRY(probe(arena, &(const char *){ NULL }, err));
	TRY(check_supported(jail, err));
	TRY(find_virtiofsd(arena, &virtiofsd, err));
	TRY(jail_bind_backend(jail, virtiofsd, "virtiofsd", err));
	TRY(jail_bind_readonly(jail, prepared_path(arena, ""), MICROVM_DIR, err));
	if (!has_kvm(arena))
		return 0;

	if (stat(node, &st) < 0)
		return error_sys(err, "stat %s", node);
	*LIST_PUSH(arena, &jail->config.os.resources.devices) = (struct oci_device_rule){
		true, OCI_DEVICE_CHAR, { true, major(st.st_rdev) }, { true, minor(st.st_rdev) },
		"rw",
	};
	return jail_bind_readonly(jail, node, "/dev/kvm", err);
}

/*
 * CAP_KILL lets the jail's init signal the runner after the runner has become the user nobody.  The
 * other capabilities are for virtiofsd.  The workload's seccomp filters and rlimits are applied
 * inside the guest.
 */
static void set_privileges(struct jail *jail)
{
	struct oci_process *runner = jail->config.process;

	jail_grant(jail, "CAP_CHOWN CAP_DAC_OVERRIDE CAP_FOWNER CAP_SETGID CAP_SETUID CAP_SETPCAP "
			 "CAP_SYS_CHROOT CAP_KILL");
	jail->profile.hardened = false;
	jail->config.os.seccomp = NULL;
	jail->config.os.personality = NULL;
	runner->rlimits.count = 0;
}

static void add_overhead(struct oci_resources *resources)
{
	struct opt_i64 *sizes[] = { &resources->memory.limit, &resources->memory.swap };

	ARRAY_EACH(size, sizes)
		if ((*size)->value > 0 && (*size)->value < INT64_MAX - MICROVM_MEMORY_OVERHEAD)
			(*size)->value += MICROVM_MEMORY_OVERHEAD;
	if (resources->pids.limit.value > 0)
		resources->pids.limit.value = MICROVM_PIDS;
}

const struct level level_microvm = {
	"sbx-microvm",
	.apparmor_profile = APPARMOR_MICROVM_PROFILE,
	.can_kill_exec = true,
	.passes_extra_fd = true,
	.private_network = true,
	.file_cache_ms = 1100, /* virtiofs's second, and a margin */
	.probe = probe,
	.check_rules = check_rules,
	.add_mounts = add_mounts,
	.set_privileges = set_privileges,
	.limit_memory = microvm_limit_memory,
	.add_overhead = add_overhead,
};

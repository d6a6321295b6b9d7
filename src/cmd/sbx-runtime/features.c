/* The command `features`: what the runtime recognises, whatever the host or a profile allows. */
#include "cgroup/scope.h"
#include "cmd/sbx-runtime/command.h"
#include "seccomp/bundle.h"

static void put_names(struct json_writer *out, const char *key, const struct named_value *names)
{
	json_open_array(out, key);
	for (; names->name; names++)
		json_put_string(out, NULL, names->name);
	json_close_array(out);
}

static void put_strings(struct json_writer *out, const char *key, const char *const *strings)
{
	json_open_array(out, key);
	for (; strings && *strings; strings++)
		json_put_string(out, NULL, *strings);
	json_close_array(out);
}

static void put_enabled(struct json_writer *out, const char *key, bool enabled)
{
	json_open_object(out, key);
	json_put_bool(out, "enabled", enabled);
	json_close_object(out);
}

static void put_seccomp(struct json_writer *out)
{
	json_open_object(out, "seccomp");
	json_put_bool(out, "enabled", true);
	put_names(out, "actions", oci_seccomp_actions);
	put_names(out, "operators", oci_seccomp_operators);
	put_strings(out, "archs", oci_seccomp_architectures);
	put_names(out, "knownFlags", oci_seccomp_flags);
	put_names(out, "supportedFlags", oci_seccomp_flags);
	json_close_object(out);
}

static void put_cgroup(struct arena *arena, struct json_writer *out)
{
	json_open_object(out, "cgroup");
	json_put_bool(out, "v1", false);
	json_put_bool(out, "v2", true);
	json_put_bool(out, "systemd", scope_is_supported(arena));
	json_put_bool(out, "systemdUser", scope_is_supported(arena));
	json_put_bool(out, "rdma", true);
	json_close_object(out);
}

static void put_linux(struct arena *arena, struct json_writer *out)
{
	string_list caps = { 0 };

	/* List the capabilities that the kernel supports and that libcap has a name for. */
	for (int cap = 0; cap < 64; cap++)
		if (creds_known_caps() & CAP_BIT(cap) && creds_cap_bit(creds_cap_name(arena, cap)))
			*LIST_PUSH(arena, &caps) = creds_cap_name(arena, cap);

	json_open_object(out, "linux");
	put_names(out, "namespaces", oci_namespace_names);
	put_strings(out, "capabilities", caps.items);
	put_cgroup(arena, out);
	put_seccomp(out);
	put_enabled(out, "apparmor", true);
	put_enabled(out, "selinux", true);
	put_enabled(out, "intelRdt", false);
	put_enabled(out, "netDevices", true);
	json_open_object(out, "memoryPolicy");
	put_names(out, "modes", oci_memory_policy_modes);
	put_names(out, "flags", oci_memory_policy_flags);
	json_close_object(out);
	json_open_object(out, "mountExtensions");
	put_enabled(out, "idmap", true);
	json_close_object(out);
	json_close_object(out);
}

static int features(struct invocation *call, struct error *err)
{
	struct arena *arena = call->rt->arena;
	struct json_writer *out = json_begin(JSON_PRETTY);
	string_list hooks = { 0 }, mount_options = { 0 };

	(void)err;
	for (enum oci_hook_stage stage = 0; stage < OCI_HOOK_STAGES; stage++)
		*LIST_PUSH(arena, &hooks) = oci_hook_stage_name(stage);
	plan_mount_option_names(arena, &mount_options);

	json_open_object(out, NULL);
	json_put_string(out, "ociVersionMin", "1.0.0");
	json_put_string(out, "ociVersionMax", OCI_VERSION);
	put_strings(out, "hooks", hooks.items);
	put_strings(out, "mountOptions", mount_options.items);
	put_linux(arena, out);
	put_strings(out, "potentiallyUnsafeConfigAnnotations",
		    (const char *[]){ "sbx.", "org.systemd.property.", NULL });
	json_open_object(out, "annotations");
	json_put_string(out, "sbx.version", PACKAGE_VERSION);
	json_put_string(out, "io.github.seccomp.libseccomp.version", filter_library_version(arena));
	json_close_object(out);
	json_close_object(out);
	output_json(arena, out);
	return 0;
}

const struct command command_features = {
	"features",
	"",
	"Print what the runtime supports, as JSON",
	.run = features,
};

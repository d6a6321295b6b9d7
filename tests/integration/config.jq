# Edits of config.json, for `config` in helpers.bash.  Lists of words are written as one string.

def words: split(" ") - [""];

# A path in the test's own directory.
def own($name): "\(env.T)/\($name)";

def args($line): .process.args = ($line | words);
def user($id): .process.user = {uid: $id, gid: $id};

def mount($type; $destination; $options):
  .mounts += [{type: $type, source: $type, destination: $destination, options: ($options | words)}];
def bind($source; $destination; $options):
  .mounts += [{type: "bind", source: $source, destination: $destination,
               options: ("rbind \($options)" | words)}];
def bind($source; $destination): bind($source; $destination; "");
def unmount($destination): del(.mounts[] | select(.destination == $destination));

def host_namespace($type): del(.linux.namespaces[] | select(.type == $type));
def new_namespace($type): host_namespace($type) | .linux.namespaces += [{type: $type}];
def join_namespace($type; $path):
  host_namespace($type) | .linux.namespaces += [{type: $type, path: $path}];
def id_map($inside; $outside; $size): [{containerID: $inside, hostID: $outside, size: $size}];
def user_namespace:
  new_namespace("user")
  | .linux.uidMappings = id_map(0; 100000; 65536)
  | .linux.gidMappings = id_map(0; 200000; 65536);

def capabilities($names):
  ($names | words | map("CAP_\(.)")) as $set
  | .process.capabilities = {bounding: $set, permitted: $set, effective: $set};
def every_capability:
  capabilities("CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP "
    + "LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER "
    + "SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE "
    + "SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP "
    + "MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF "
    + "CHECKPOINT_RESTORE");

def hook($stage; $script): .hooks[$stage] += [{path: "/bin/sh", args: ["sh", "-c", $script]}];

def seccomp($rules): .linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", syscalls: $rules};

# Pods as CRI-O makes them: no pause container, and each bundle names the Pod's network namespace.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers

setup() {
	common_setup
	forget
	profile '{"network": {"allow": ["a.example.test"]}}'
	touch "$T/netns"
	unshare --net="$T/netns" true
	host_mounts+=("$T/netns")
	config 'join_namespace("network"; own("netns"))'
}

fetch() {
	rt exec "$1" wget -q -O - http://a.example.test/
}

gateway() {
	pgrep --runstates D,R,S -x sbx-egress
}

no_gateway() {
	! gateway
}

@test "a Pod keeps its allow-list when its first container restarts, and its traffic is reported" {
	start first
	start second
	pid=$(gateway)
	rt delete --force first
	prints outside fetch second
	refuses "Connection refused" rt exec second wget -q -O - "http://$OTHER/"

	create again
	rt start again
	rt delete --force second
	prints outside fetch again
	refuses "bad address" rt exec again wget -q -O - http://b.example.test/
	prints "$pid" gateway
	rt delete --force again
	nothing_left

	exits 0 rt report first
	denied
	exits 0 rt report second
	denied "tcp $OTHER 80 not_listed"
	holds '.connections[0] | .host == "a.example.test" and .count == 1'
	exits 0 rt report again
	denied "dns b.example.test 53 not_listed"
	holds '.connections[0].count == 1'
}

@test "each running container's report has the Pod's refusals, and a later one may end first" {
	start first
	start second
	refuses "Connection refused" rt exec second wget -q -O - "http://$OTHER/"
	rt delete --force second
	prints outside fetch first
	rt delete --force first
	for id in first second; do
		exits 0 rt report $id
		denied "tcp $OTHER 80 not_listed"
	done
}

@test "a first container in the foreground returns, and leaves the gateway to the others" {
	script "touch /tmp/running; read -r _"
	mkfifo input
	background eval 'rt run --bundle "$B" first <>input'
	first=$!
	eventually rt exec first test -e /tmp/running
	script 'exec sleep 1000'
	start second
	echo >input
	wait "$first"
	prints outside fetch second
}

@test "after its last container has ended, a Pod's next container gets a new gateway" {
	start first
	rt kill first KILL
	eventually no_gateway
	start next
	prints outside fetch next
}

@test "a container that fails to join or to start leaves the Pod's gateway serving" {
	start first
	cp "$B/config.json" good.json
	config 'hook("prestart"; "exit 1")'
	refuses prestart rt create --bundle "$B" second
	cp good.json "$B/config.json"
	config 'hook("startContainer"; "exit 1")'
	create second
	refuses startContainer rt start second
	prints outside fetch first
}

@test "if a later container's monitor dies, nothing gets out, and no container joins" {
	start first
	start second
	prints outside fetch first
	kill -KILL "$(pgrep --newest -x sbx-monitor)"
	eventually no_gateway
	refuses "bad address" fetch first
	refuses "the pod's gateway does not serve*start them again" rt create --bundle "$B" third
}

"""How a cluster begins, how nodes join it, and how its data leaves it."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from kit import Server, wait_until
from kit.cluster import Cluster, Node
from kit.nats import lasting_port, nats_cluster


def test_nodes_that_start_together_make_one_cluster(make_cluster):
    cluster = make_cluster()
    with ThreadPoolExecutor() as pool:
        nodes = list(pool.map(Node.start, [cluster.make_node() for _ in range(3)]))
    assert sum("Made the cluster" in node.log for node in nodes) == 1
    for number, node in enumerate(nodes):
        assert len(node.connect().rows(f"+node({number})\n?node(N)")) == number + 1


def test_a_directory_seeds_a_cluster_and_a_backup_runs_alone(make_cluster, tmp_path):
    cluster = make_cluster({"storage.backup_dir": tmp_path})
    first = cluster.make_node()
    with Server(first.directory) as alone:
        client = alone.connect()
        client.execute(".user create ada ada-password-1 admin")
        client.execute(".kg create shop")
        before = client.execute("+edge[(1, 2), (2, 3)]\n+hop(X, Z) <- edge(X, Y), edge(Y, Z)")["revision"]
    first.start()
    client = cluster.start(1)[0].connect("shop", login=("ada", "ada-password-1"))
    assert client.execute("+edge(3, 4)")["revision"] > before
    client.execute(".backup copy")
    wait_until(lambda: "complete" in " ".join(client.messages(".backup status")).lower(), "the backup")

    restored = Server(tmp_path / "restored")
    restored.data_dir = tmp_path / "copy"
    with restored:
        client = restored.connect("shop", login=("ada", "ada-password-1"))
        assert sorted(client.rows("+edge(4, 5)\n?hop(X, Z)")) == [[1, 3], [2, 4], [3, 5]]
    first.stop()
    assert "Start it with --cluster" in Node(first.directory).refusal()


def test_the_log_is_trimmed_and_a_new_node_starts_from_the_checkpoint(make_cluster, shared_nats):
    cluster = make_cluster({"storage.persist.max_wal_size_bytes": 20000})
    client = cluster.start(1)[0].connect(notify="none")
    name = cluster.config["cluster.name"]
    written = 0

    def log_is_trimmed():
        nonlocal written
        client.execute(f'+text({written}, "{written:0200}")')
        written += 1
        return shared_nats.streams()[f"ENTAIL_{name}"]["state"]["first_seq"] > 1

    wait_until(log_is_trimmed, "the log to be trimmed")
    for _ in range(3):
        client.execute(".compact")
    assert (
        shared_nats.streams()[f"OBJ_entail_{name}"]["state"]["messages"] == 3
    )  # Two chunks and a description.
    client.execute(".kg create late")
    newcomer = cluster.start(1)[0]
    assert len(newcomer.connect().rows("?text(I, T)")) == written
    newcomer.connect("late").execute("+a(1)")


def test_a_checkpoint_and_a_commit_span_many_small_messages(make_cluster, start_nats):
    cluster = make_cluster(nats=start_nats("max_payload: 8KB"))
    client = cluster.start(2)[1].connect()
    for relation in ("before", "after"):
        rows = ", ".join(f'({number}, "{number**9:x}")' for number in range(9000))
        client.execute(".compact")
        client.execute(f"+{relation}[{rows}]")
    newcomer = cluster.start(1)[0].connect()
    assert sorted(newcomer.rows("?before(I, T)")) == sorted(client.rows("?after(I, T)"))
    assert len(newcomer.rows("?after(I, T)")) == 9000


def test_data_is_never_silently_set_aside(make_cluster):
    cluster = make_cluster()
    (member,) = cluster.start(1)
    latecomer = cluster.make_node()
    with Server(latecomer.directory) as alone:
        alone.connect().execute("+mine(1)")
    assert "holds data of its own" in latecomer.refusal()
    with Server(latecomer.directory) as alone:
        assert alone.connect().rows("?mine(X)") == [[1]]
    member.stop()
    member.config["cluster.name"] += "-typo"
    assert "but NATS has none" in member.refusal()


def test_a_wrong_setting_is_named(make_cluster):
    node = make_cluster({"cluster.join_timeout_ms": 300}).make_node()
    node.config["cluster.replicas"] = 3
    assert "set cluster.replicas = 1" in node.refusal()
    node.args = ["--cluster", f"nats://127.0.0.1:{lasting_port()}"]
    assert "NATS: connecting" in node.refusal()
    node.args = ["--cluster", "http://ada:sesame@127.0.0.1"]
    assert "nats://host:4222" in node.refusal()
    assert "sesame" not in node.log


def test_a_password_and_tls_are_checked(make_cluster, start_nats, tmp_path):
    def certificate(name, subject):
        options = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        files = ["-out", tmp_path / f"{name}.pem", "-keyout", tmp_path / f"{name}.key"]
        subprocess.run(
            ["openssl", *options.split(), "-addext", f"subjectAltName={subject}", *files],
            check=True,
            capture_output=True,
        )
        return tmp_path / f"{name}.pem", tmp_path / f"{name}.key"

    cert, key = certificate("server", "DNS:localhost")
    own_cert, own_key = certificate("node", "DNS:node")
    nats = start_nats(
        f'tls {{ cert_file: "{cert}", key_file: "{key}", ca_file: "{own_cert}", verify: true }}\n'
        'authorization { user: ada, password: "sesame" }'
    )
    tls = {"cluster.tls.ca_file": cert, "cluster.tls.cert_file": own_cert, "cluster.tls.key_file": own_key}
    node = make_cluster({**tls, "cluster.join_timeout_ms": 300}, nats=nats).make_node()

    node.args = ["--cluster", f"tls://ada:wrong-word@localhost:{nats.port}"]
    assert "uthorization" in node.refusal()
    assert "wrong-word" not in node.log
    node.args = ["--cluster", f"tls://ada:sesame@127.0.0.1:{nats.port}"]  # Not the certificate's name.
    assert "SSL" in node.refusal()
    node.args = ["--cluster", f"tls://ada:sesame@localhost:{nats.port}"]
    node.config["cluster.tls.ca_file"] = own_cert
    assert "SSL" in node.refusal()
    node.config["cluster.tls.ca_file"] = cert
    node.start().connect().execute("+a(1)")
    assert "sesame" not in node.log


def test_a_trimmed_cluster_survives_a_restart_of_all_nats_servers(tmp_path):
    """With NATS 2.9.10, this fails if the streams are trimmed by purging."""
    with nats_cluster(tmp_path) as nats, Cluster(tmp_path, nats) as cluster:
        (node,) = cluster.start(1)
        writer, admin = node.connect(notify="none"), node.connect(notify="none")
        with ThreadPoolExecutor() as pool:
            writing = pool.submit(lambda: [writer.execute(f"+a({number})") for number in range(100)])
            while not writing.done():
                admin.execute(".compact")
        writer.execute("+a(100)")
        node.kill()
        for server in nats:
            server.stop()
        for server in nats:
            server.start()
        assert len(node.start().connect().rows("?a(X)")) == 101

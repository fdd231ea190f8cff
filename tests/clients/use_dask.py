"""Scales a dask-jobqueue cluster up, computes on it, and scales it down."""

from dask_jobqueue import HTCondorCluster
from distributed import Client

from job_queue import wait_for_statuses

if __name__ == "__main__":
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with HTCondorCluster(cores=1, memory="1GiB", disk="100MiB", log_directory="logs", interface="lo",
                         scheduler_options=no_dashboard,
                         worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]) as cluster:
        cluster.scale(jobs=2)
        with Client(cluster) as client:
            client.wait_for_workers(2)
            wait_for_statuses(["2", "2"])
            print("sum", client.submit(sum, client.map(pow, range(100), [2] * 100)).result())
            cluster.scale(jobs=1)
            wait_for_statuses(["2"])
            print("after scaling down", client.submit(pow, 2, 10).result())
        cluster.scale(jobs=0)
        wait_for_statuses([])

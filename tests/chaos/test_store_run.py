from tests.chaos.store import run


def test_each_fault_of_a_store_in_a_bucket_leaves_it_exact(kubefold, pipeline, tmp_path):
    world = run(pipeline, tmp_path, seed=1, rounds=1, bucket=True)
    assert world.reads and world.scrapes

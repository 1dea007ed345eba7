import tensorflow as tf

from tfmodels.training.tfrecords import shuffle


def order(seed, number):
    return tuple(
        shuffle(tf.data.Dataset.range(30), 30, tf.constant(seed + number * 2**32, tf.int64)).as_numpy_iterator()
    )


def test_no_seed_repeats_the_order_of_another_in_any_epoch():
    orders = [order(seed, number) for seed in (0, 1, 2, 4, 2**31 - 1) for number in (1, 2, 3)]
    assert len(set(orders)) == len(orders)

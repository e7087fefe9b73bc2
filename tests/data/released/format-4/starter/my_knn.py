"""我的 k 近邻分类器。"""

import numpy as np


def knn(X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray, k: int) -> np.ndarray:
    """返回 X_test 每一行的预测类别。

    X_train 是 n×d 的训练样本，y_train 是它们的 n 个类别，X_test 是 m×d 的测试样本。
    """
    X_train, X_test = X_train.astype(float), X_test.astype(float)  # uint8 相减会溢出
    # 对每个测试样本：
    # 1. 算出它到每个训练样本的距离；
    # 2. 找出最近的 k 个训练样本；
    # 3. 取其中出现次数最多的类别。
    raise NotImplementedError  # 写好后删去这一行

"""The works that our chapters cite. A report lists those that it cites."""

REFERENCES = {
    "cover": (
        "Cover T, Hart P. Nearest neighbor pattern classification. IEEE Transactions on "
        "Information Theory, 1967, 13(1): 21–27."
    ),
    "lihang": "李航. 统计学习方法. 第 2 版. 北京：清华大学出版社，2019. 第 3 章.",
    "sklearn": (
        "Pedregosa F, et al. Scikit-learn: machine learning in Python. Journal of Machine "
        "Learning Research, 2011, 12: 2825–2830."
    ),
    "varma": (
        "Varma S, Simon R. Bias in error estimation when using cross-validation for model "
        "selection. BMC Bioinformatics, 2006, 7: 91."
    ),
    "wilson": (
        "Wilson E B. Probable inference, the law of succession, and statistical inference. "
        "Journal of the American Statistical Association, 1927, 22(158): 209–212."
    ),
    "mcnemar": (
        "McNemar Q. Note on the sampling error of the difference between correlated "
        "proportions or percentages. Psychometrika, 1947, 12(2): 153–157."
    ),
    "lecun": (
        "Le Cun Y, et al. Handwritten digit recognition with a back-propagation network. "
        "Advances in Neural Information Processing Systems 2, 1990."
    ),
    "esl": (
        "Hastie T, Tibshirani R, Friedman J. The Elements of Statistical Learning. 2nd ed. "
        "Springer, 2009. Table 13.1."
    ),
    "cortes": (
        "Cortes C, Vapnik V. Support-vector networks. Machine Learning, 1995, 20(3): 273–297."
    ),
    "breiman": "Breiman L. Random forests. Machine Learning, 2001, 45(1): 5–32.",
    "gorman": (
        "Gorman R P, Sejnowski T J. Connectionist Bench (Sonar, Mines vs. Rocks) 及其说明文件 "
        "sonar.names. UCI Machine Learning Repository, 1988. DOI 10.24432/C5T01Q. CC BY 4.0."
    ),
    "fisher": (
        "Fisher R A. The use of multiple measurements in taxonomic problems. Annals of "
        "Eugenics, 1936, 7(2): 179–188."
    ),
    "wine": (
        "Aeberhard S, Forina M. Wine 及其说明文件 wine.names. UCI Machine Learning Repository."
    ),
    "digits": (
        "Alpaydin E, Kaynak C. Optical Recognition of Handwritten Digits. UCI Machine "
        "Learning Repository, 1998."
    ),
    "simard": (
        "Simard P, Le Cun Y, Denker J. Efficient pattern recognition using a new "
        "transformation distance. Advances in Neural Information Processing Systems 5, 1993."
    ),
    "keysers2007": (
        "Keysers D, Deselaers T, Gollan C, Ney H. Deformation models for image recognition. "
        "IEEE Transactions on Pattern Analysis and Machine Intelligence, 2007, 29(8): "
        "1422–1435."
    ),
    "keysers2000": (
        "Keysers D, Dahmen J, Theiner T, Ney H. Experiments with an extended tangent "
        "distance. International Conference on Pattern Recognition, 2000."
    ),
    "keysers2002": (
        "Keysers D, Paredes R, Ney H, Vidal E. Combination of tangent vectors and local "
        "representations for handwritten digit recognition. Structural, Syntactic, and Statistical "
        "Pattern Recognition, 2002. DOI 10.1007/3-540-70659-3_56."
    ),
    "liu": (
        "Liu C L, Nakashima K, Sako H, Fujisawa H. Handwritten digit recognition: benchmarking of "
        "state-of-the-art techniques. Pattern Recognition, 2003, 36(10): 2271–2285."
    ),
    "vincent": (
        "Vincent P, Bengio Y. K-local hyperplane and convex distance nearest neighbor algorithms. "
        "Advances in Neural Information Processing Systems 14, 2001."
    ),
    "nca": (
        "Goldberger J, Roweis S, Hinton G, Salakhutdinov R. Neighbourhood components analysis. "
        "Advances in Neural Information Processing Systems 17, 2004."
    ),
    "yang": (
        "Yang W, Wang K, Zuo W. Neighborhood component feature selection for high-dimensional "
        "data. Journal of Computers, 2012, 7(1): 161–168."
    ),
    "ledoit": (
        "Ledoit O, Wolf M. A well-conditioned estimator for large-dimensional covariance matrices. "
        "Journal of Multivariate Analysis, 2004, 88(2): 365–411."
    ),
    "wilson1972": (
        "Wilson D L. Asymptotic properties of nearest neighbor rules using edited data. "
        "IEEE Transactions on Systems, Man, and Cybernetics, 1972, 2(3): 408–421."
    ),
    "hart": (
        "Hart P E. The condensed nearest neighbor rule. IEEE Transactions on Information Theory, "
        "1968, 14(3): 515–516."
    ),
    "bentley": (
        "Bentley J L. Multidimensional binary search trees used for associative searching. "
        "Communications of the ACM, 1975, 18(9): 509–517."
    ),
}

"""Figures that WeightIt 2.0, optweight 2.0, sbw and balnet give on three public data sets."""

from typing import NamedTuple


class Case(NamedTuple):
    data: str
    method: str
    target: str
    estimate: float
    control_size: float
    std_error: float | None = None
    tolerance: float = 0.0
    #: Which SD the peer multiplies its tolerance by.
    scale: str | None = None
    surveyed: bool = False


# fmt: off
BINARY = [
    Case("nsw_cps", "entropy", "att", 1270.73487, 417.6773497, std_error=644.9750789),
    Case("nsw_cps", "stable", "att", 1146.643723, 526.8630663),
    Case("nsw_cps", "stable", "att", 1124.983917, 603.848261, tolerance=0.02, scale="raw_binary"),
    Case("nsw_cps", "stable", "att", 863.7195035, 908.3294991, tolerance=0.1, scale="raw_binary"),
    Case("nsw_cps", "stable", "att", 1115.383366, 561.7578849, tolerance=0.02, scale="smd"),
    Case("nsw_cps", "entropy", "att", 1227.184916, 467.0138409, tolerance=0.02, scale="weightit"),
    Case("nsw_cps", "stable", "att", 907.541143, 703.5792234, tolerance=0.1, scale="smd"),
    Case("nsw_cps", "entropy", "att", 917.7079264, 695.4117919, tolerance=0.1, scale="weightit"),
    Case("nsw_cps", "calibrated", "att", 1224.964295, 441.3374392, tolerance=0.02, scale="ddof0"),
    Case("nhefs", "entropy", "att", 3.34131932, 848.8145805, std_error=0.4814207424),
    Case("nhefs", "entropy", "ate", 3.333838339, 1138.725892, std_error=0.4923100414),
    Case("nhefs", "entropy", "atc", 3.269585126, 1163.0, std_error=0.5146336522),
    Case("nhefs", "calibrated", "ate", 3.288045458, 1135.173285, std_error=0.4907787946),
    Case("nhefs", "stable", "att", 3.324931931, 879.534915),
    Case("nhefs", "stable", "att", 3.233787296, 975.6087437, tolerance=0.02, scale="raw_binary"),
    Case("nhefs", "stable", "att", 2.940430695, 1110.497486, tolerance=0.1, scale="raw_binary"),
    Case("nhefs", "stable", "att", 3.226298121, 942.0518544, tolerance=0.02, scale="smd"),
    Case("nhefs", "entropy", "att", 3.239233996, 968.4726437, tolerance=0.02, scale="weightit"),
    Case("nhefs", "stable", "att", 2.933944827, 1088.636322, tolerance=0.1, scale="smd"),
    Case("nhefs", "entropy", "att", 2.961204039, 1109.655896, tolerance=0.1, scale="weightit"),
    Case("nhefs", "calibrated", "att", 3.238285847, 923.5382085, tolerance=0.02, scale="ddof0"),
    Case("nhefs", "stable", "att", 3.226309024, 942.0792809, tolerance=0.02, scale="ddof1"),
    Case("nhefs", "stable", "att", 2.933974613, 1088.701107, tolerance=0.1, scale="ddof1"),
    Case("nhefs", "stable", "ate", 3.438931765, 1138.955187),
    Case("nhefs", "entropy", "ate", 3.274752271, 1153.714198, tolerance=0.02, scale="weightit"),
    Case("nhefs", "entropy", "ate", 3.028982636, 1162.357402, tolerance=0.1, scale="weightit"),
    Case("nhefs", "calibrated", "ate", 3.173546881, 1154.96857, tolerance=0.02, scale="ddof0"),
    Case("nhefs", "stable", "ate", 3.303185963, 1155.299384, tolerance=0.02, scale="ddof1"),
    Case("nhefs", "stable", "ate", 2.851303219, 1163.0, tolerance=0.1, scale="ddof1"),
    Case("lalonde", "entropy", "att", 1273.261814, 98.45783442, std_error=789.7448004),
    Case("lalonde", "entropy", "ate", 951.6713327, 342.5426224, std_error=1233.938736),
    Case("lalonde", "entropy", "atc", 212.499772, 429.0, std_error=1674.075596),
    Case("lalonde", "calibrated", "ate", 532.110485, 328.7916196, std_error=1255.690481),
    Case("lalonde", "stable", "att", 1204.2646, 108.6421844),
    Case("lalonde", "stable", "att", 1285.419337, 118.7819095, tolerance=0.02, scale="raw_binary"),
    Case("lalonde", "stable", "att", 1335.699105, 150.1608324, tolerance=0.1, scale="raw_binary"),
    Case("lalonde", "stable", "att", 1256.853537, 113.8302568, tolerance=0.02, scale="smd"),
    Case("lalonde", "entropy", "att", 1298.362088, 109.8412793, tolerance=0.02, scale="weightit"),
    Case("lalonde", "stable", "att", 1326.97745, 128.5658268, tolerance=0.1, scale="smd"),
    Case("lalonde", "entropy", "att", 1192.024939, 145.3804346, tolerance=0.1, scale="weightit"),
    Case("lalonde", "calibrated", "att", 1294.839441, 104.5666284, tolerance=0.02, scale="ddof0"),
    Case("lalonde", "stable", "att", 1256.886611, 113.8386975, tolerance=0.02, scale="ddof1"),
    Case("lalonde", "stable", "att", 1327.083757, 128.5991288, tolerance=0.1, scale="ddof1"),
    Case("lalonde", "stable", "ate", 1245.533275, 343.4865233),
    Case("lalonde", "entropy", "ate", 946.5721625, 352.2943106, tolerance=0.02, scale="weightit"),
    Case("lalonde", "entropy", "ate", 842.9265348, 380.0104574, tolerance=0.1, scale="weightit"),
    Case("lalonde", "calibrated", "ate", 537.6285738, 379.9957436, tolerance=0.1, scale="ddof0"),
    Case("lalonde", "stable", "ate", 1113.607965, 353.096632, tolerance=0.02, scale="ddof1"),
    Case("lalonde", "stable", "ate", 770.6901139, 380.1358914, tolerance=0.1, scale="ddof1"),
    Case("nsw_cps", "entropy", "att", 1573.42626, 362.5016254, std_error=777.9564292, surveyed=True),
    Case("nhefs", "entropy", "att", 3.268820269, 662.3309441, std_error=0.5324994108, surveyed=True),
    Case("nhefs", "entropy", "ate", 3.443836027, 938.8412542, std_error=0.5312760512, surveyed=True),
    Case("lalonde", "entropy", "att", 1681.127684, 75.48377011, std_error=977.1420447, surveyed=True),
    Case("nhefs", "calibrated", "ate", 3.400122503, 934.693071, std_error=0.5287657894, surveyed=True),
    Case("nhefs", "stable", "att", 3.233495374, 699.3912224, surveyed=True),
]
# fmt: on

CBPS = [
    Case("nsw_cps", "cbps", "ate", -2428.955839, 1506.317876, std_error=1242.76472),
    Case("nhefs", "cbps", "ate", 3.31830995, 1130.356435, std_error=0.4894897122),
    Case("lalonde", "cbps", "ate", 618.9157667, 279.9871588, std_error=1127.965068),
]

#: With the tolerance on the means, if any.
ENERGY = [
    (Case("nhefs", "energy", "att", 3.488249073, 486.6129394, std_error=0.5535238197), None),
    (Case("nhefs", "energy", "ate", 3.332280347, 822.894752, std_error=0.5597133864), None),
    (Case("lalonde", "energy", "att", 613.9799716, 41.81503516, std_error=984.8964598), None),
    (Case("lalonde", "energy", "ate", 90.31220863, 165.4192144, std_error=1031.720581), None),
    (Case("lalonde", "energy", "att", 630.1789455, 41.42613606), 0.0),
]

#: cobalt 5.0: the SMD, variance ratio and KS distance before and after, or None where it gives none.
# fmt: off
COBALT = {
    "nhefs, entropy": {
        "sex": (-0.1602626394, 0.0, None, None, 0.0798695937, 0.0),
        "race": (-0.1770508023, 0.0, None, None, 0.0568436639, 0.0),
        "age": (0.2819809099, 0.0, 1.073075131, 0.9762328226, 0.12955926, 0.0280219615),
        "education_1": (0.0520008323, 0.0, None, None, 0.020425058, 0.0),
        "education_2": (-0.1116442875, 0.0, None, None, 0.0450960018, 0.0),
        "education_3": (-0.0472403702, 0.0, None, None, 0.0231475456, 0.0),
        "education_4": (-0.0270430663, 0.0, None, None, 0.0071454632, 0.0),
        "education_5": (0.1659936355, 0.0, None, None, 0.0549639526, 0.0),
        "smokeintensity": (-0.2166746335, 0.0, 1.167876808, 1.354131605, 0.1436624286, 0.061414275),
        "smokeyrs": (0.1589180823, 0.0, 1.18464905, 1.076523304, 0.0885107182, 0.0451997966),
        "exercise_0": (-0.1237437853, 0.0, None, None, 0.0474557756, 0.0),
        "exercise_1": (0.0398354015, 0.0, None, None, 0.0196996302, 0.0),
        "exercise_2": (0.05684998, 0.0, None, None, 0.0277561453, 0.0),
        "active_0": (-0.0717736639, 0.0, None, None, 0.0356014329, 0.0),
        "active_1": (0.0268147353, 0.0, None, None, 0.0133628056, 0.0),
        "active_2": (0.0740011583, 0.0, None, None, 0.0222386273, 0.0),
        "wt71": (0.1332161873, 0.0, 1.060586764, 1.100767383, 0.0699995093, 0.0410615459),
    },
    "lalonde, entropy": {
        "age": (-0.309445262, 0.0, 0.4399954634, 0.4096412943, 0.1577269577, 0.283513191),
        "educ": (0.0549646614, 0.0, 0.4958933714, 0.6635493232, 0.1113715114, 0.0336132089),
        "race_black": (1.76154189, 0.0, None, None, 0.6404460404, 0.0),
        "race_hispan": (-0.3498425416, 0.0, None, None, 0.0827316827, 0.0),
        "race_white": (-1.881867601, 0.0, None, None, 0.5577143577, 0.0),
        "married": (-0.8263092723, 0.0, None, None, 0.3236313236, 0.0),
        "nodegree": (0.2449702323, 0.0, None, None, 0.1113715114, 0.0),
        "re74": (-0.7210838091, 0.0, 0.5181284809, 1.326458819, 0.447035847, 0.2220125978),
        "re75": (-0.2902629112, 0.0, 0.9562930454, 1.33512384, 0.2876456876, 0.1288074255),
    },
    "lalonde, stable": {
        "age": (-0.309445262, 0.0216799055, 0.4399954634, 0.4534992676, 0.1577269577, 0.2442507378),
        "educ": (0.0549646614, 0.1, 0.4958933714, 0.5142180228, 0.1113715114, 0.0760806855),
        "race_black": (1.76154189, 0.275049228, None, None, 0.6404460404, 0.1),
        "race_hispan": (-0.3498425416, 0.0, None, None, 0.0827316827, 0.0),
        "race_white": (-1.881867601, -0.3374249874, None, None, 0.5577143577, 0.1),
        "married": (-0.8263092723, -0.255324257, None, None, 0.3236313236, 0.1),
        "nodegree": (0.2449702323, 0.1501801081, None, None, 0.1113715114, 0.0682768084),
        "re74": (-0.7210838091, -0.1, 0.5181284809, 1.166015526, 0.447035847, 0.285156114),
        "re75": (-0.2902629112, -0.0358279734, 0.9562930454, 1.271773629, 0.2876456876, 0.1509071665),
    },
}
# fmt: on

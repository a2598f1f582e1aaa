# 216 MNIST images of 0, 1 and 2 at 14 x 14. Downloaded once into SVMLAB_DATA (default data/).
defaults: [_columns, _self_]
_target_: svmlab.data.sources.Mnist012
url: https://raw.githubusercontent.com/lxrobot/General-source-code/master/SVM/data216x197.npy
sha256: ec41d77f06fd438bb4dfb396fa188c13667c2bf06addb31d5ccff59d717b6fab

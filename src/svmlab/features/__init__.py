"""What is learnt from the training rows before the SVM: filling, categories and scaling."""

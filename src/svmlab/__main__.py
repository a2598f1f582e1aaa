from svmlab.cli import console

if __name__ == "__main__":
    console()

"""Is a failed GPU test the code, the runner or a flake?"""

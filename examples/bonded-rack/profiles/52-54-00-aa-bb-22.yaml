role: worker

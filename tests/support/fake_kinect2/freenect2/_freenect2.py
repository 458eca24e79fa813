undisposed = {}


class lib:
    @staticmethod
    def freenect2_frame_dispose(handle):
        del undisposed[handle]

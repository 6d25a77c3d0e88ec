/* The modules that pip = imports knows; see imports.h. */
#include "features/packages/imports.h"

/* clang-format off */
/* sys.stdlib_module_names, with the modules that Python 3.9 to 3.14 have removed or added. */
static const char *const standard[] = {
    "__future__", "__main__", "_abc", "_aix_support", "_ast", "_asyncio", "_bisect", "_blake2",
    "_bootsubprocess", "_bz2", "_codecs", "_codecs_cn", "_codecs_hk", "_codecs_iso2022",
    "_codecs_jp", "_codecs_kr", "_codecs_tw", "_collections", "_collections_abc",
    "_compat_pickle", "_compression", "_contextvars", "_crypt", "_csv", "_ctypes", "_curses",
    "_curses_panel", "_datetime", "_dbm", "_decimal", "_elementtree", "_frozen_importlib",
    "_frozen_importlib_external", "_functools", "_gdbm", "_hashlib", "_heapq", "_imp", "_io",
    "_json", "_locale", "_lsprof", "_lzma", "_markupbase", "_md5", "_msi", "_multibytecodec",
    "_multiprocessing", "_opcode", "_operator", "_osx_support", "_overlapped", "_pickle",
    "_posixshmem", "_posixsubprocess", "_py_abc", "_pydecimal", "_pyio", "_queue", "_random",
    "_scproxy", "_sha1", "_sha256", "_sha3", "_sha512", "_signal", "_sitebuiltins", "_socket",
    "_sqlite3", "_sre", "_ssl", "_stat", "_statistics", "_string", "_strptime", "_struct",
    "_symtable", "_thread", "_threading_local", "_tkinter", "_tokenize", "_tracemalloc",
    "_typing", "_uuid", "_warnings", "_weakref", "_weakrefset", "_winapi", "_zoneinfo", "abc",
    "aifc", "annotationlib", "antigravity", "argparse", "array", "ast", "asynchat", "asyncio",
    "asyncore", "atexit", "audioop", "base64", "bdb", "binascii", "binhex", "bisect",
    "builtins", "bz2", "cProfile", "calendar", "cgi", "cgitb", "chunk", "cmath", "cmd", "code",
    "codecs", "codeop", "collections", "colorsys", "compileall", "compression", "concurrent",
    "configparser", "contextlib", "contextvars", "copy", "copyreg", "crypt", "csv", "ctypes",
    "curses", "dataclasses", "datetime", "dbm", "decimal", "difflib", "dis", "distutils",
    "doctest", "email", "encodings", "ensurepip", "enum", "errno", "faulthandler", "fcntl",
    "filecmp", "fileinput", "fnmatch", "formatter", "fractions", "ftplib", "functools", "gc",
    "genericpath", "getopt", "getpass", "gettext", "glob", "graphlib", "grp", "gzip", "hashlib",
    "heapq", "hmac", "html", "http", "idlelib", "imaplib", "imghdr", "imp", "importlib",
    "inspect", "io", "ipaddress", "itertools", "json", "keyword", "lib2to3", "linecache",
    "locale", "logging", "lzma", "mailbox", "mailcap", "marshal", "math", "mimetypes", "mmap",
    "modulefinder", "msilib", "msvcrt", "multiprocessing", "netrc", "nis", "nntplib", "nt",
    "ntpath", "nturl2path", "numbers", "opcode", "operator", "optparse", "os", "ossaudiodev",
    "parser", "pathlib", "pdb", "pickle", "pickletools", "pipes", "pkgutil", "platform",
    "plistlib", "poplib", "posix", "posixpath", "pprint", "profile", "pstats", "pty", "pwd",
    "py_compile", "pyclbr", "pydoc", "pydoc_data", "pyexpat", "queue", "quopri", "random", "re",
    "readline", "reprlib", "resource", "rlcompleter", "runpy", "sched", "secrets", "select",
    "selectors", "shelve", "shlex", "shutil", "signal", "site", "smtpd", "smtplib", "sndhdr",
    "socket", "socketserver", "spwd", "sqlite3", "sre_compile", "sre_constants", "sre_parse",
    "ssl", "stat", "statistics", "string", "stringprep", "struct", "subprocess", "sunau",
    "symbol", "symtable", "sys", "sysconfig", "syslog", "tabnanny", "tarfile", "telnetlib",
    "tempfile", "termios", "test", "textwrap", "this", "threading", "time", "timeit", "tkinter",
    "token", "tokenize", "tomllib", "trace", "traceback", "tracemalloc", "tty", "turtle",
    "turtledemo", "types", "typing", "unicodedata", "unittest", "urllib", "uu", "uuid", "venv",
    "warnings", "wave", "weakref", "webbrowser", "winreg", "winsound", "wsgiref", "xdrlib",
    "xml", "xmlrpc", "zipapp", "zipfile", "zipimport", "zlib", "zoneinfo",
};

/* Each module has one established package. A name that several packages share is left out. */
static const struct {
    const char *module;
    const char *package;
} well_known[] = {
    {"aiofiles", "aiofiles"}, {"aiohttp", "aiohttp"}, {"altair", "altair"},
    {"anthropic", "anthropic"}, {"anyio", "anyio"}, {"arrow", "arrow"}, {"astropy", "astropy"},
    {"attr", "attrs"}, {"attrs", "attrs"}, {"bcrypt", "bcrypt"}, {"Bio", "biopython"},
    {"bokeh", "bokeh"}, {"boto3", "boto3"}, {"botocore", "botocore"}, {"bs4", "beautifulsoup4"},
    {"cachetools", "cachetools"}, {"certifi", "certifi"}, {"cffi", "cffi"},
    {"chardet", "chardet"}, {"charset_normalizer", "charset-normalizer"}, {"click", "click"},
    {"cloudpickle", "cloudpickle"}, {"colorama", "colorama"}, {"Crypto", "pycryptodome"},
    {"cryptography", "cryptography"}, {"cv2", "opencv-python-headless"}, {"cvxpy", "cvxpy"},
    {"dask", "dask"}, {"datasets", "datasets"}, {"dateutil", "python-dateutil"},
    {"dill", "dill"}, {"django", "django"}, {"dns", "dnspython"}, {"docker", "docker"},
    {"docutils", "docutils"}, {"docx", "python-docx"}, {"dotenv", "python-dotenv"},
    {"duckdb", "duckdb"}, {"faker", "faker"}, {"fastapi", "fastapi"},
    {"feedparser", "feedparser"}, {"filelock", "filelock"}, {"flask", "flask"},
    {"folium", "folium"}, {"fsspec", "fsspec"}, {"geopandas", "geopandas"},
    {"git", "gitpython"}, {"graphviz", "graphviz"}, {"grpc", "grpcio"}, {"h5py", "h5py"},
    {"html5lib", "html5lib"}, {"httpx", "httpx"}, {"humanize", "humanize"},
    {"hypothesis", "hypothesis"}, {"idna", "idna"}, {"imageio", "imageio"},
    {"IPython", "ipython"}, {"jax", "jax"}, {"jinja2", "jinja2"}, {"jmespath", "jmespath"},
    {"joblib", "joblib"}, {"jsonschema", "jsonschema"}, {"jwt", "pyjwt"}, {"keras", "keras"},
    {"lightgbm", "lightgbm"}, {"loguru", "loguru"}, {"lxml", "lxml"}, {"markdown", "markdown"},
    {"markupsafe", "markupsafe"}, {"matplotlib", "matplotlib"},
    {"more_itertools", "more-itertools"}, {"mpl_toolkits", "matplotlib"}, {"mpmath", "mpmath"},
    {"msgpack", "msgpack"}, {"mypy", "mypy"}, {"nacl", "pynacl"}, {"networkx", "networkx"},
    {"nltk", "nltk"}, {"numba", "numba"}, {"numpy", "numpy"}, {"openai", "openai"},
    {"openpyxl", "openpyxl"}, {"OpenSSL", "pyopenssl"}, {"orjson", "orjson"},
    {"packaging", "packaging"}, {"pandas", "pandas"}, {"paramiko", "paramiko"},
    {"pdfplumber", "pdfplumber"}, {"pendulum", "pendulum"}, {"pexpect", "pexpect"},
    {"PIL", "pillow"}, {"platformdirs", "platformdirs"}, {"plotly", "plotly"},
    {"polars", "polars"}, {"pptx", "python-pptx"}, {"psutil", "psutil"}, {"psycopg", "psycopg"},
    {"psycopg2", "psycopg2-binary"}, {"pyarrow", "pyarrow"}, {"pydantic", "pydantic"},
    {"pygments", "pygments"}, {"pylab", "matplotlib"}, {"pymongo", "pymongo"},
    {"pymupdf", "pymupdf"}, {"pymysql", "pymysql"}, {"pyparsing", "pyparsing"},
    {"pypdf", "pypdf"}, {"pyproj", "pyproj"}, {"pytest", "pytest"}, {"pytz", "pytz"},
    {"redis", "redis"}, {"regex", "regex"}, {"reportlab", "reportlab"},
    {"requests", "requests"}, {"rich", "rich"}, {"scipy", "scipy"}, {"seaborn", "seaborn"},
    {"selenium", "selenium"}, {"serial", "pyserial"}, {"setuptools", "setuptools"},
    {"shapely", "shapely"}, {"six", "six"}, {"skimage", "scikit-image"},
    {"sklearn", "scikit-learn"}, {"sortedcontainers", "sortedcontainers"}, {"spacy", "spacy"},
    {"sqlalchemy", "sqlalchemy"}, {"starlette", "starlette"}, {"statsmodels", "statsmodels"},
    {"sympy", "sympy"}, {"tabulate", "tabulate"}, {"tenacity", "tenacity"},
    {"tensorflow", "tensorflow"}, {"termcolor", "termcolor"}, {"tiktoken", "tiktoken"},
    {"toml", "toml"}, {"tomli", "tomli"}, {"tomlkit", "tomlkit"}, {"toolz", "toolz"},
    {"torch", "torch"}, {"torchvision", "torchvision"}, {"tornado", "tornado"},
    {"tqdm", "tqdm"}, {"transformers", "transformers"}, {"trio", "trio"}, {"typer", "typer"},
    {"typing_extensions", "typing-extensions"}, {"ujson", "ujson"}, {"unidecode", "unidecode"},
    {"urllib3", "urllib3"}, {"uvicorn", "uvicorn"}, {"websockets", "websockets"},
    {"werkzeug", "werkzeug"}, {"xarray", "xarray"}, {"xgboost", "xgboost"}, {"xlrd", "xlrd"},
    {"xlsxwriter", "xlsxwriter"}, {"xmltodict", "xmltodict"}, {"yaml", "pyyaml"},
    {"zmq", "pyzmq"}, {"zstandard", "zstandard"},
};
/* clang-format on */

bool imports_is_standard(const char *module)
{
    for (size_t i = 0; i < COUNT(standard); i++)
        if (text_equal(module, standard[i]))
            return true;
    return false;
}

const char *imports_package_of(const char *module)
{
    for (size_t i = 0; i < COUNT(well_known); i++)
        if (text_equal(module, well_known[i].module))
            return well_known[i].package;
    return NULL;
}

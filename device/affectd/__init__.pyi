from affectd.common.errors import AffectdError as AffectdError
from affectd.common.errors import InputError as InputError
from affectd.study.analysis.api import Analysis as Analysis
from affectd.study.analysis.api import analyze as analyze

__version__: str
